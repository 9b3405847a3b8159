"""Write version-1.zip: a till's home, a backup and a transfer, from synthetic writers.

Run it from a checkout of commit e15146a: PYTHONPATH=. python PATH/TO/make.py
"""

import json
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

from edge_agent.custody.backup import backup, send
from edge_agent.custody.retention import set_retention
from edge_agent.signature import as_modality

from edge_agent import Modality, Policy, Verifier
from edge_agent.capture import picture, plain_csv
from edge_agent.store.outbox import Outbox
from trainer.corpus.synthetic import synthetic_writer

SECRET = "a long enough passphrase"
WRITERS = {"regular": 1, "Jos\u00e9": 2, "Jose\u0301": 3, "spaced ": 4, "both": 5, "undated": 6}


def fill(till, folder):
    own = {name: synthetic_writer(number).genuine for name, number in WRITERS.items()}
    drawn = [as_modality(signature, Modality.IMAGE) for signature in own["both"][2:6]]
    till.enrol("regular", own["regular"][:5], allow_training=True, consent="form 7")
    for name in ("Jos\u00e9", "Jose\u0301", "spaced ", "both"):
        till.enrol(name, own[name][:2], allow_training=name == "spaced ")
    till.enrol("both", drawn[:2], allow_training=True)
    with mock.patch("time.time", return_value=5.0):
        till.enrol("undated", own["undated"][:2])
    till.enrol("erased", own["undated"][2:3])
    set_retention(till, 30)

    with mock.patch("time.time", return_value=time.time() + 86400):
        assert (
            till.verify("regular", own["regular"][7], idempotency_key="paid").decision == "accept"
        )
    review = till.verify("regular", own["regular"][14], stricter=Policy(1e-4))
    fraud = till.verify("spaced ", own["spaced "][5], idempotency_key="fraud")
    assert (review.decision, fraud.decision) == ("review", "accept")
    till.feedback("spaced ", fraud.id, genuine=False)

    backup(till, folder / "backup", SECRET)
    send(till, ["both"], folder / "transfer", SECRET, keep=True)
    till.erase("erased")
    with mock.patch("time.time", return_value=5.0):
        till.set_training_consent("spaced ", False)
    Outbox(till.database).put("round", b"update", [1])

    for name, number in WRITERS.items():
        for at in (0, 5, 7, 8):
            (folder / f"{number}-{at}.csv").write_bytes(plain_csv.encode(own[name][at]))
    (folder / "5-reference.png").write_bytes(picture.encode(drawn[0]))
    scores = {name: till.score(name, own[name][8]).score for name in WRITERS}
    facts = {"writers": WRITERS, "scores": scores, "review": review.id, "made_at": time.time()}
    (folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with Verifier(Path(name, "home")) as verifier:
            fill(verifier, Path(name))
        shutil.make_archive(str(Path(__file__).with_name("version-1")), "zip", name)
