"""Table I by our recipe, cut short: python -m tests.benchmarks.velocity_cnn [central 2 5 10 20]"""

import argparse
from pathlib import Path

from msgspec.structs import replace

from edge_agent.release.spec import Network
from tests.benchmarks.cache import cache_folder
from tests.helpers.support import CORPORA
from trainer.corpus.read import read_corpora
from trainer.papers.federated_cnn import AGENTS, PLANS, Central, Federated, Lab
from trainer.papers.workspace import Budget, Workspace

EPOCHS, ROUNDS = 80, 32

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["central", *AGENTS])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    writers = read_corpora([CORPORA / f"svc2004-task{task}.zip" for task in (1, 2)]).writers
    workspace = Workspace(cache_folder(Path("runs/velocity-cnn")), 1)
    lab = Lab(writers, PLANS[Budget.DEFAULT], workspace)
    central = Central(options.seed, EPOCHS, 128, network=Network.VELOCITY_CNN)
    start = replace(central, share=0.5)
    for row in options.rows:
        run = central if row == "central" else Federated(start, 0.5, int(row), ROUNDS)
        for stage in lab.stages(run):
            rates = f"EER {stage.scores.eer:.2%}, accuracy {stage.scores.accuracy:.2%}"
            print(f"{row}, round {stage.round}: {rates}", flush=True)
