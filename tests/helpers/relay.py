"""A TCP relay on loopback: python -m tests.helpers.relay PORT BITS_PER_SECOND TARGET_PORT...

It gives each connection to the next target that answers, as a load balancer does, and holds each
direction of each connection to the rate, unless that is 0. The end of its input ends it.
"""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import cycle, islice

from tests.helpers.support import ROOT

PIECE = 16 * 1024


@contextmanager
def relaying(port, targets, bits_per_second=0):
    command = [sys.executable, "-m", __name__, *map(str, [port, bits_per_second, *targets])]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as relay:
        relay.stdout.readline()
        yield


async def carry(reader, writer, rate):
    free_at = 0.0
    with suppress(OSError):
        while True:
            asked_at = time.monotonic()
            if not (data := await reader.read(PIECE if rate else 16 * PIECE)):
                break
            if rate:
                # Time spent waiting for data is lost, as on a wire. A late wake-up is not.
                now = time.monotonic()
                free_at = min(max(free_at, asked_at - 0.05) + now - asked_at, now)
                free_at += 8 * len(data) / rate
                await asyncio.sleep(free_at - now)
            writer.write(data)
            await writer.drain()
    writer.close()


async def serve(port, rate, *targets):
    turns = cycle(targets)

    async def connected(reader, writer):
        for target in islice(turns, 2 * len(targets)):
            with suppress(OSError):
                back, onward = await asyncio.open_connection("127.0.0.1", target)
                await asyncio.gather(carry(reader, onward, rate), carry(back, writer, rate))
                break
        writer.close()

    await asyncio.start_server(connected, "127.0.0.1", port, backlog=1024)
    print("listening", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(*map(int, sys.argv[1:])))
