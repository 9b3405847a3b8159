"""Payments that wait at the same moment are recorded together, with one sync to disk."""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial

from edge_agent.errors import StoreError
from edge_agent.matchers.verdict import Verdict
from edge_agent.service.lanes import Lane
from edge_agent.till.checkout import Examined
from edge_agent.till.verifier import Verifier

MOST_TOGETHER = 8
"""The first of them waits for the last, so this bounds its delay."""


@dataclass(eq=False)
class _Waiting:
    examine: Callable[[], Examined]
    key: str | None
    context: Context = field(default_factory=copy_context)
    outcome: Verdict | Exception | None = None


class PaymentQueue:
    def __init__(self, till: Verifier):
        self._till, self._lane, self._turn = till, Lane(1), asyncio.Lock()
        self._waiting: list[_Waiting] = []

    async def verify(self, examine: Callable[[], Examined], key: str | None) -> Verdict:
        """Whoever's turn it is settles those behind them too."""
        self._waiting.append(own := _Waiting(examine, key))
        async with self._turn:
            while own.outcome is None:
                some, self._waiting = self._waiting[:MOST_TOGETHER], self._waiting[MOST_TOGETHER:]
                await self._lane.run(partial(self._settle, some))
        if isinstance(own.outcome, Exception):
            raise own.outcome
        return own.outcome

    def _settle(self, payments: Sequence[_Waiting]) -> None:
        examined = {}
        for payment in payments:
            try:
                examined[payment] = payment.context.run(payment.examine)
            except Exception as error:
                payment.outcome = error
        if examined:
            self._record(examined)

    def _record(self, examined: dict[_Waiting, Examined]) -> None:
        outcomes: list[Verdict | Exception]
        try:
            outcomes = [*self._till.record_together([(e, p.key) for p, e in examined.items()])]
        except Exception as error:
            # Nothing was recorded. Unless the whole store is at fault, find out whose error it is.
            if len(examined) > 1 and type(error) is not StoreError:
                for payment, one in examined.items():
                    self._record({payment: one})
                return
            outcomes = [error] * len(examined)
        for payment, outcome in zip(examined, outcomes, strict=True):
            payment.outcome = outcome
