import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.fleet import authority
from broker.protocol.credentials import load_endpoint, load_identity
from broker.protocol.messages import (
    CHUNK_BYTES,
    WINDOW,
    Blob,
    Orders,
    Round,
    Status,
    Training,
    Want,
    decode,
    encode,
)
from broker.protocol.signing import open_from_coordinator, open_from_till, sign
from broker.protocol.topics import Topics
from broker.protocol.transfer import BROADCAST_BYTES, Download, Overheard, Upload
from broker.protocol.updates import (
    Encoded,
    Update,
    encode_update,
    new_round_key,
    open_answer,
    public_part,
    seal_answer,
)
from broker.support.errors import ProtocolError

WANT = Want("0" * 64, [1])


@given(st.integers(1, 20 * CHUNK_BYTES), st.integers(0, 999))
def test_a_transfer_survives_chunks_that_are_lost_repeated_reordered_or_damaged(size, seed):
    rng = random.Random(seed)
    data = rng.randbytes(size)
    upload, other = Upload(data), Upload(rng.randbytes(size + 1))
    download, now = Download(upload.blob, patience=1), 0
    while not download.complete:
        now += 100
        want = download.want(now) or download.want(now := now + 100)
        assert 1 <= len(want.chunks) <= WINDOW
        chunks = [c for c in upload.answer(want) for _ in range(rng.choice([0, 1, 2]))]
        chunks += [c[:-1] + bytes([c[-1] ^ 1]) for c in upload.answer(want)]
        chunks += [b"", *other.answer(Want(other.blob.digest, want.chunks))]
        for chunk in rng.sample(chunks, len(chunks)):
            download.take(chunk)
    assert download.result() == data


def test_chunks_that_come_slowly_are_not_asked_for_again_and_again():
    upload = Upload(bytes(WINDOW * CHUNK_BYTES))
    download, chunks, asked = Download(upload.blob, patience=1), upload.messages(range(WINDOW)), []
    for now in range(5 * WINDOW):
        if now and now % 5 == 0:
            download.take(next(chunks))
        asked += [now] if download.want(now) else []
    assert max(asked) < 5


def test_chunks_that_were_overheard_are_used_and_few_are_kept():
    overheard, first, last = Overheard(), Upload(b"first"), Upload(b"last")
    for upload in (first, Upload(bytes(BROADCAST_BYTES)), last):
        for message in upload.messages(range(upload.blob.chunks)):
            overheard.keep(message)
    downloads = [Download(upload.blob, 1) for upload in (first, last)]
    for download in downloads:
        overheard.hand_to(download)
    assert [download.complete for download in downloads] == [False, True]


@pytest.mark.parametrize("name", ["till", "till.4", "a..b."])
def test_a_topic_that_rabbitmq_split_at_its_dots_is_put_together(name):
    topics = Topics("my.fleet")
    for topic in (topics.from_till(name, "status"), topics.to_all("chunk")):
        assert topics.as_sent(topic) == topics.as_sent(topic.replace(".", "/")) == topic


def test_silence_doubles_the_wait_until_the_other_end_is_heard():
    download = Download(Upload(b"x").blob, patience=1)
    assert [now for now in range(16) if download.want(now)] == [0, 1, 3, 7, 15]
    download.hurry()
    assert download.want(16)


@given(st.binary(max_size=60), st.sampled_from([Status, Orders, Want, Blob]))
def test_junk_is_a_protocol_error(data, kind):
    with pytest.raises(ProtocolError):
        decode(data, kind)


@pytest.mark.parametrize(
    "message", [Want("0" * 64, list(range(99))), Want("../x", [0]), Training(learning_rate=np.nan)]
)
def test_messages_out_of_range_are_refused(message):
    with pytest.raises(ProtocolError):
        decode(encode(message), type(message))


def test_only_the_fleets_current_signing_key_is_believed(tmp_path):
    fleet, foreign = (authority.create_fleet(tmp_path / name) for name in "ab")
    authority.add_till(fleet, "till", tmp_path / "till")
    root, signer = load_endpoint(fleet.credentials).root, load_identity(fleet.signer)
    till, stranger = load_identity(tmp_path / "till"), load_identity(foreign.signer)
    good = sign("topic", WANT, signer.key, signer.certificate)
    body, first = open_from_coordinator("topic", good, root, 0)
    assert decode(body, Want) == WANT
    for topic, payload in (
        ("elsewhere", good),
        ("topic", good.replace(b"0" * 64, b"1" * 64)),
        ("topic", sign("topic", WANT, stranger.key, stranger.certificate)),
        ("topic", sign("topic", WANT, till.key, till.certificate)),
        ("topic", sign("topic", WANT, till.key, signer.certificate)),
        ("topic", sign("topic", WANT, signer.key)),
    ):
        with pytest.raises(ProtocolError):
            open_from_coordinator(topic, payload, root, 0)
    with pytest.raises(ProtocolError, match="wrong signature"):
        open_from_till("topic", good, till.certificate)

    authority.renew(fleet)
    renewed = load_identity(fleet.signer)
    _, second = open_from_coordinator(
        "t", sign("t", WANT, renewed.key, renewed.certificate), root, first
    )
    with pytest.raises(ProtocolError, match="replaced"):
        open_from_coordinator("topic", good, root, second)


def test_an_update_opens_only_for_its_round_and_till():
    key, weights = new_round_key(), np.arange(9, dtype=np.float32)
    round = Round("a" * 16, 1, Upload(b"x").blob, Training(), public_part(key))
    sealed = seal_answer(encode_update(Update({"w": weights}, 7)), round, "till")
    assert weights.tobytes() not in sealed
    opened = open_answer(sealed, key, round.id, "till", Encoded).decoded()
    assert (opened.count, opened.delta["w"].tolist()) == (7, weights.tolist())
    for wrong in (
        (new_round_key(), round.id, "till"),
        (key, "b" * 16, "till"),
        (key, round.id, "x"),
    ):
        with pytest.raises(ProtocolError):
            open_answer(sealed, *wrong, Encoded)
