"""A round's model as the tills get it: whole, or as a change from the one that they last had."""

from broker.protocol.messages import Change
from broker.protocol.transfer import Upload
from edge_agent.federation.changes import change_between, changed
from edge_agent.release.spec import Model


class RoundModel:
    """With a `base`, the model is rounded to what a quantised change from that can reach.

    Only the tills start from the rounded weights. The coordinator adds their updates to its own,
    so what one change rounds away is part of the next.
    """

    def __init__(self, model: Model, chunk_bytes: int, base: "RoundModel | None" = None):
        self.change: Change | None = None
        self.uploads: list[Upload] = []
        """The smallest first."""
        if base and (data := change_between(base.model, model)):
            model = changed(base.model, data)
            self.uploads.append(Upload(data, chunk_bytes))
            self.change = Change(base.whole.blob.digest, self.uploads[0].blob)
        self.model: Model = model
        self.whole: Upload = Upload(model.to_bytes(), chunk_bytes)
        self.uploads.append(self.whole)
