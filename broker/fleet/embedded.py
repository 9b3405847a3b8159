"""A broker for machines with no Mosquitto: `python -m broker.fleet.embedded PORT`.

It has no TLS and admits anyone, so it listens on loopback only, for demos and simulations.
"""

import asyncio
import sys

from amqtt.broker import Broker


async def serve(port: int) -> None:
    anonymous = "amqtt.plugins.authentication.AnonymousAuthPlugin"
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
            "plugins": {anonymous: {"allow_anonymous": True}},
        }
    )
    await broker.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
