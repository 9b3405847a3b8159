"""Notice a capture that was seen before. Nobody signs twice as alike as a disguised copy is.

A trace is a small sketch of the ink alone. It needs no model, so it outlives releases, and
changing a copy's timing or pressure does not hide it. Cheap invariants (`runs`, `parts`) guess how
the query might lie on earlier traces, `ranking` picks a few guesses, and `fit` judges those.
"""

from edge_agent.guards.replay.outdated import is_outdated
from edge_agent.guards.replay.trace import Trace, is_trace, trace_of

__all__ = ["Trace", "is_outdated", "is_trace", "trace_of"]
