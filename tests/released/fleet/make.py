"""Made hub.tar.xz. It runs on commit e15146a, whose modules it imports:

    PYTHONPATH=CHECKOUT_OF_e15146a python make.py OUT

Every key in it was made for this purpose, and every signature is synthetic. The state holds
release 1, a canary's release 2, and an open round 2 that one of two tills has answered.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from broker.messages import Outcome, Training
from broker.updates import Update, quantise_update
from trainer.federation.ledger import Ledger
from trainer.federation.rounds import Rounds
from trainer.federation.scenario import first_release
from trainer.federation.settings import Settings, Strategy
from trainer.federation.volunteers import Volunteers

from broker.fleet import certificates
from broker.fleet.authority import add_device, create_fleet, revoke_device
from edge_agent.federation.membership import join
from trainer.corpus.synthetic import synthetic_writers

# Certificates that end in 7000 years, so that the tests never meet their expiry.
DAYS = 7000 * 365


def make_fleet(root):
    build = certificates._builder
    certificates._builder = lambda *a, **named: build(*a[:4], DAYS, *a[5:], **named)
    fleet = create_fleet(root / "fleet", "local", ["127.0.0.1"])
    for name in ("a", "b", "revoked"):
        add_device(fleet, name, root / f"{name}.credentials")
    revoke_device(fleet, "revoked")
    join(root / "a", root / "a.credentials").remember(release=1)
    # Leave out the path and the user of the machine that made it.
    path = fleet.broker / "mosquitto.conf"
    lines = path.read_text().replace(str(fleet.broker.resolve()), "FOLDER").splitlines(True)
    path.write_text("".join(line for line in lines if not line.startswith("user ")))


def make_state(root):
    writers, rng = synthetic_writers(8, seed=1, genuine=7, forged=3), np.random.default_rng(0)
    start = first_release(writers, epochs=2, seed=0)
    training = Training(quantised=True)
    settings = Settings(training, Strategy.FEDADAM, 2, 2, server_rate=0.0005, seed=0)
    rounds = Rounds(Volunteers(start, writers, "cpu"), settings, gate=lambda *_: None)
    ledger = Ledger(root / "state", create=True)
    rounds.prepare(ledger, start.to_bytes(), start.name)
    ledger.set_canaries(["a"])

    def answer(till):
        delta = {
            n: rng.normal(0, 1e-3, t.shape).astype("f") for n, t in start.model.weights.items()
        }
        ledger.record_answer(till, Outcome.ACCEPTED, quantise_update(Update(delta, 10), 2)[0])

    first = rounds.begin(ledger, 1, ["a", "b"])
    answer("a")
    answer("b")
    rounds.conclude(ledger, first)
    second = rounds.begin(ledger, 2, ["a", "b"])
    answer("a")
    facts = {"releases": [e.name for e in ledger.releases()], "round": second.id}
    (root / "facts.json").write_text(json.dumps(facts))
    ledger.close()


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    root = Path(tempfile.mkdtemp())
    make_fleet(root)
    make_state(root)
    with tarfile.open(Path(sys.argv[1], "hub.tar.xz"), "w:xz") as tar:
        tar.add(root, ".", filter=anonymous)
    shutil.rmtree(root)
