import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from broker.protocol.messages import CHUNK_BYTES, Training, decode, encode
from broker.protocol.quantisation import quantise
from broker.protocol.transfer import Download, Upload
from broker.protocol.updates import Encoded, Update, encode_update, quantise_update
from broker.support.errors import ProtocolError
from edge_agent.federation.remainder import Remainder
from edge_agent.federation.task import Contribution
from trainer.coordinator.aggregation import vet

QUANTISED = Training(quantised=True)


def noise(weights, seed=0, scale=1e-3):
    rng = np.random.default_rng(seed)
    return Update({n: rng.normal(0, scale, t.shape).astype("f") for n, t in weights.items()}, 9)


@given(arrays("f", array_shapes(max_side=20), elements=st.floats(-1e6, 1e6, width=32)))
def test_no_value_moves_by_more_than_half_a_level(tensor):
    values = quantise(tensor).values()
    assert (values.shape, values.dtype) == (tensor.shape, tensor.dtype)
    assert np.abs(values - tensor).max() <= 1.001 * np.abs(tensor).max() / 15 + 1e-36


def test_an_update_shrinks_keeps_its_vectors_and_stays_within_its_bound(starter):
    weights = starter.model.weights
    update = noise(weights, scale=1).within(QUANTISED.max_norm)
    encoded, sent = quantise_update(update, QUANTISED.max_norm)
    received = decode(encode(encoded), Encoded).decoded()
    assert 6 * len(encode(encoded)) < len(encode(encode_update(update)))
    assert vet(received, weights, QUANTISED) == "accepted"
    for name, tensor in sent.delta.items():
        np.testing.assert_allclose(received.delta[name], tensor, rtol=1e-5)
    np.testing.assert_allclose(received.delta["stem.bias"], update.delta["stem.bias"], rtol=0.02)


def test_a_spoiled_quantised_update_is_refused(starter):
    weights = starter.model.weights
    encoded = quantise_update(noise(weights), 2)[0]
    encoded.quantised["stem.weight"] = encoded.quantised["stem.weight"].times(np.inf)
    assert vet(encoded.decoded(), weights, QUANTISED) == "not-finite"
    plain = msgspec.msgpack.decode(encode(encoded))
    plain["quantised"]["stem.weight"]["shape"] = [2**20, 2**20]
    with pytest.raises(ProtocolError, match="does not fit its shape"):
        decode(msgspec.msgpack.encode(plain), Encoded)


def test_a_coordinator_that_asks_for_float32_gets_the_exact_update(starter):
    made = Contribution(noise(starter.model.weights), [1])
    encoded, _ = Remainder(lambda _: True).encode(made, Training(quantised=False))
    for name, tensor in encoded.decoded().delta.items():
        np.testing.assert_array_equal(tensor, made.update.delta[name])


@pytest.mark.parametrize(("consenting", "least", "most"), [(True, 0, 0.01), (False, 0.05, 0.2)])
def test_rounding_is_made_up_later_unless_a_customer_withdraws(starter, consenting, least, most):
    remainder, update, total = Remainder(lambda _: consenting), noise(starter.model.weights), 0
    for number in range(20):
        encoded, sources = remainder.encode(Contribution(update, [number]), QUANTISED)
        total += encoded.decoded().delta["stem.weight"] / 20
    wanted = update.delta["stem.weight"]
    assert least < np.linalg.norm(total - wanted) / np.linalg.norm(wanted) < most
    assert sources == (list(range(20)) if consenting else [19])


def test_chunks_that_an_earlier_blob_had_are_not_fetched():
    rng = np.random.default_rng(0)
    shared = rng.bytes(2 * CHUNK_BYTES)
    old, new = (Upload(shared + rng.bytes(CHUNK_BYTES + extra)) for extra in (0, 9))
    download = Download(new.blob, 1, like=old)
    want = download.want(0)
    assert want.chunks == [2, 3]
    assert all(map(download.take, new.answer(want)))
    assert download.result() == new.data
