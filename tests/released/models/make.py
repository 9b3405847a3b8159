"""Write this folder's files. Run it with a checkout of e15146a, whose layout the imports follow:

PYTHONPATH=CHECKOUT python tests/released/models/make.py
"""

import json
import shutil
import tempfile
from pathlib import Path

from edge_agent.matching.loading import load_matcher
from edge_agent.model.release import load_release, starter_path
from edge_agent.model.spec import AugmenterName, Network
from trainer.export.release import export_release
from trainer.training.recipe import recipe_for

from edge_agent import Modality
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.writers import hold_out, in_modality
from trainer.training import train as training
from trainer.tuning.search import Search
from trainer.tuning.tune import tune

HERE = Path(__file__).parent
WIDTHS = {"pen": 4, "image": 4, "signet": 1, "paper-cnn": 12}
*WRITERS, CUSTOMER, STRANGER = synthetic_writers(8, genuine=6, forged=3)


def distances(release):
    customer, stranger = in_modality([CUSTOMER, STRANGER], release.model.spec.modality)
    matcher, found = load_matcher(release.model), {}
    for kind in release.manifest.calibration.kinds:
        template = matcher.template(customer.genuine[:3], kind)
        queries = customer.genuine[5], customer.forged[0], stranger.genuine[0]
        found[kind] = [matcher.compare(template, query, kind).distance for query in queries]
    return found


def keep_half_way(checkpoint, folder, save=training.Checkpoint.save):
    save(checkpoint, folder)
    if checkpoint.run.step == 4 and checkpoint.run.recipe.network == "pen":
        save(checkpoint, HERE / "run")


training.CHECKPOINT_STEPS, training.Checkpoint.save = 4, keep_half_way
releases = {f"starter-{modality}": load_release(starter_path(modality)) for modality in Modality}
for name, width in WIDTHS.items():
    writers, recipe = (
        in_modality(WRITERS, Network(name).modality),
        recipe_for(Network(name), 8, None, width),
    )
    with tempfile.TemporaryDirectory() as folder:
        trained = training.train(writers, recipe, Path(folder))
    releases[name] = export_release(trained, hold_out(writers, recipe.validation_share, 0)[1])
    releases[name].save(HERE / f"{name}.tillsign")

shutil.rmtree(HERE / "search", ignore_errors=True)
search = Search(AugmenterName.PEN, writers=2, signatures=3, particles=2, iterations=2)
tune(releases["pen"], WRITERS, search, HERE / "search", jobs=1)
expected = {n: {"name": r.name, "distances": distances(r)} for n, r in releases.items()}
(HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
