"""Make room for each new connection by dropping one that stalls.

uvicorn can only refuse the newcomer, and does not see a connection until its TLS handshake is done.
"""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

from starlette.types import ASGIApp, Receive, Scope, Send

from edge_agent.service.failures import Code, Refusal, failure_response

T = TypeVar("T")

_FILES = os.sysconf("SC_OPEN_MAX") if os.name == "posix" else 1000
LIMIT = min(250, _FILES // 4)
"""Of connections that have shown a token, and again of those that have not."""


class Ends(NamedTuple):
    client: tuple[str, int]
    server: tuple[str, int]


class Listener(socket.socket):
    def __init__(self, fileno: int):
        super().__init__(fileno=fileno)
        # In both, the connection that has been quiet for longest comes first.
        self._anonymous: dict[Ends, socket.socket] = {}
        self._known: dict[Ends, socket.socket] = {}
        self.working: set[Ends] = set()
        """Those that wait for us, and are never dropped."""

    def listen(self, backlog: int = 0, /) -> None:
        """It listens already, with a longer queue than asyncio would ask for."""

    def accept(self) -> tuple[socket.socket, Any]:
        connection, client = super().accept()
        self._make_room(self._anonymous)
        self._anonymous[Ends(client[:2], connection.getsockname()[:2])] = connection
        return connection, client

    def vouch(self, ends: Ends) -> None:
        """A request with a token has come. No number of anonymous connections can now drop it."""
        earlier = self._known.pop(ends, None)
        if connection := self._anonymous.pop(ends, earlier):
            self._make_room(self._known)
            self._known[ends] = connection

    def serves(self, ends: Ends) -> bool:
        """False once that client has gone, or the service is stopping."""
        return self.fileno() >= 0 and ends in self._known and self._known[ends].fileno() >= 0

    def _make_room(self, held: dict[Ends, socket.socket]) -> None:
        if len(held) >= LIMIT:
            for ends in [ends for ends, connection in held.items() if connection.fileno() < 0]:
                del held[ends]
        if len(held) >= LIMIT and (idle := [ends for ends in held if ends not in self.working]):
            # From the host that holds the most, so that one host cannot crowd out the others.
            ((host, _),) = Counter(ends.client[0] for ends in idle).most_common(1)
            oldest = next(ends for ends in idle if ends.client[0] == host)
            with suppress(OSError):
                held.pop(oldest).shutdown(socket.SHUT_RDWR)  # asyncio sees the end, and closes it


class Loop(asyncio.SelectorEventLoop):
    """An event loop whose server accepts through a `Listener`."""

    listener: Listener

    async def create_server(self, *arguments: Any, **options: Any) -> asyncio.Server:
        self.listener = Listener(options["sock"].detach())
        # asyncio accepts `backlog` connections in one go. More than one would leave the other
        # workers none, and use up files faster than dropped connections give them back.
        options |= {"sock": self.listener, "backlog": 1}
        return await super().create_server(*arguments, **options)


def own_listener() -> Listener:
    return cast(Loop, asyncio.get_running_loop()).listener


class Occupancy:
    """Tells the listener which connections have a token, and which of those wait for us."""

    def __init__(self, app: ASGIApp):
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("caller"):
            return await self._app(scope, receive, send)
        listener = own_listener()
        if len(listener.working) >= LIMIT:
            busy = Refusal(503, Code.BUSY, f"over {LIMIT} requests at once", retry_after=1)
            return await failure_response(busy, scope["caller"])(scope, receive, send)
        ends = Ends(scope["client"], scope["server"])

        async def clients_turn(step: Awaitable[T]) -> T:
            listener.working.discard(ends)
            result = await step
            listener.working.add(ends)
            return result

        listener.vouch(ends)
        listener.working.add(ends)
        try:
            await self._app(
                scope, lambda: clients_turn(receive()), lambda sent: clients_turn(send(sent))
            )
        finally:
            listener.working.discard(ends)
        return None
