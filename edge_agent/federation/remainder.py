"""What quantising one update rounded away goes into the next."""

from collections.abc import Callable

from broker.protocol.messages import Training
from broker.protocol.updates import Encoded, Tensors, Update, encode_update, quantise_update
from edge_agent.federation.task import Contribution

MAX_SOURCES = 1000


class Remainder:
    """It lives in memory only. A restart loses a tenth of one update, which does no harm."""

    def __init__(self, consenting: Callable[[list[int]], bool]):
        self._consenting = consenting
        self._carried: Tensors = {}
        self._sources: list[int] = []

    def encode(self, made: Contribution, training: Training) -> tuple[Encoded, list[int]]:
        """The update to send, and everyone whose signatures have gone into it."""
        carried, sources = self._carried, self._sources
        self._carried, self._sources = {}, []
        if not training.quantised:
            return encode_update(made.update), made.enrolments
        delta = made.update.delta
        fits = all(name in delta and delta[name].shape == t.shape for name, t in carried.items())
        if not (fits and len(sources) <= MAX_SOURCES and self._consenting(sources)):
            carried, sources = {}, []
        owed = delta | {name: delta[name] + tensor for name, tensor in carried.items()}
        # Rounding may lengthen an update, but never past a bound that it kept before.
        limit = max(made.update.norm, training.max_norm)
        encoded, sent = quantise_update(Update(owed, made.update.count), limit)
        self._carried = {name: owed[name] - sent.delta[name] for name in encoded.quantised}
        self._sources = sorted({*sources, *made.enrolments})
        return encoded, self._sources
