"""Payments in Python and over HTTP, and what they store: python -m tests.benchmarks.payment"""

import json
import os
import selectors
import shutil
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from edge_agent import Verifier, decode_signature
from tests.benchmarks.bare_till import BareTill
from tests.benchmarks.page import publish
from tests.benchmarks.regulars import DAY, regular, released, visit
from tests.benchmarks.size import sized
from tests.helpers.replays import resampled
from tests.helpers.service import serving
from tests.helpers.support import CORPORA, ROOT
from trainer.corpus.read import read_corpora

WRITERS, VISITS, TURNS = sized(40, 4), sized(100, 3), sized(3, 1)
CLIENTS = 8


def by_finger(writer):
    """As a touch screen gives it: at 120 Hz, in pixels, and with no pressure."""

    def touched(signature):
        found = resampled(signature, None, 120)
        xy = np.rint(found.xy * 800 / np.ptp(found.xy, axis=0).max())
        return replace(found, xy=xy, time=np.rint(found.time), pressure=None)

    return replace(writer, genuine=list(map(touched, writer.genuine[:20])))


@contextmanager
def copy_of(home):
    """A file pays only once, so each turn gets the home as it was."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(home, folder, dirs_exist_ok=True)
        os.sync()
        yield Path(folder)


def visits_to(home, regulars):
    """For each day, one genuine signature of each customer who has another that matches."""
    with Verifier(home, device="cpu") as till:

        def matching(name, files):
            verdicts = (till.score(name, decode_signature(data)) for data in files)
            return [
                (name, f) for f, v in zip(files, verdicts, strict=True) if v.decision == "accept"
            ]

        each = [matching(r.name, r.queries) for r in regulars if till.store.customers.of(r.name)]
    return [list(filter(None, day)) for day in zip_longest(*each)]


def timed(function, *arguments):
    """In ms, by the clock and of CPU time."""
    start = time.perf_counter(), time.process_time()
    function(*arguments)
    return 1000 * (time.perf_counter() - start[0]), 1000 * (time.process_time() - start[1])


def beside_the_bare_till(home, regulars, apart=0, transaction=None):
    """The two take turns of a day each."""
    days, ours, theirs, now = visits_to(home, regulars), [], [], time.time()
    with (
        copy_of(home) as folder,
        Verifier(folder, device="cpu") as till,
        closing(BareTill(folder / "bare")) as bare,
        patch("time.time", lambda: now),
    ):

        def pay(name, data):
            decisions.append(till.verify(name, decode_signature(data), transaction=transaction))

        for one in regulars:
            bare.enrol(one.name, one.references)
        decisions = []
        for day in days:
            ours += [timed(pay, *payment) for payment in day]
            theirs += [timed(bare.pay, *payment) for payment in day]
            now += apart
    assert np.mean([verdict.decision == "accept" for verdict in decisions]) > 0.9
    points = np.median([data.count(b"\n") - 1 for day in days for _, data in day])
    (ms, cpu), (bare_ms, bare_cpu) = np.median(ours, axis=0), np.median(theirs, axis=0)
    figures = ms, bare_ms, bare_ms / ms, bare_cpu / cpu
    return [f"{points:.0f}", *(f"{figure:.2f}" for figure in figures)]


def over_http(service, payments):
    """Each one's seconds. One thread is all the clients, which leaves the cores to the service."""
    headers = f"Host: localhost\r\nAuthorization: Bearer {service.token('checkout')}\r\n"
    waiting, times = iter(payments), []

    def send(connection):
        if payment := next(waiting, None):
            name, data = payment
            head = f"POST /v1/verify?customer={name} HTTP/1.1\r\n{headers}"
            ready.register(connection, selectors.EVENT_READ, (time.perf_counter(), bytearray()))
            connection.sendall(f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data)

    with ExitStack() as stack, selectors.DefaultSelector() as ready:
        for _ in range(CLIENTS):
            send(stack.enter_context(socket.create_connection(service.address)))
        while ready.get_map():
            for (connection, _, _, (start, answer)), _ in ready.select():
                answer += (part := connection.recv(4096))
                assert part, "the service hung up"
                if answer.endswith(b"}"):
                    times.append(time.perf_counter() - start)
                    assert "decision" in json.loads(answer.partition(b"\r\n\r\n")[2]), answer
                    send(ready.unregister(connection).fileobj)
    return times


def served(code, home, payments):
    """Payments a second, p50 and p99 in ms, and the service's CPU time for each."""
    first, rest = payments[: len(payments) // 10], payments[len(payments) // 10 :]
    with (
        patch.dict(os.environ, PYTHONPATH=str(code)),
        copy_of(home) as folder,
        serving(folder, "--device", "cpu") as service,
    ):
        processes = [psutil.Process(service.process.pid), *service.workers()]

        def cpu():
            return sum(sum(process.cpu_times()[:2]) for process in processes)

        while cpu() != (time.sleep(0.2) or cpu()):  # until every worker has started
            processes[1:] = service.workers()
        over_http(service, first)
        start, before = time.perf_counter(), cpu()
        times = over_http(service, rest)
        rate, used = len(rest) / (time.perf_counter() - start), (cpu() - before) / len(rest)
    return rate, *1000 * np.percentile(times, [50, 99]), 1000 * used


def http_rows(tills, payments):
    turns = [[served(code, home, payments) for code, home in tills.values()] for _ in range(TURNS)]
    medians = np.median(turns, axis=0)
    return [
        [
            name,
            f"{rate:.0f}",
            *(f"{f:.1f}" for f in (rate / medians[-1, 0], p50, p99, p99 / p50, cpu)),
        ]
        for name, (rate, p50, p99, cpu) in zip(tills, medians, strict=True)
    ]


def main():
    writers = read_corpora([CORPORA / "svc2004-task2.zip"], WRITERS).writers
    dutch = read_corpora([CORPORA / "sigcomp2011-dutch.zip"], sized(36, 6)).writers
    longest = sorted(dutch, key=lambda writer: len(writer.genuine[0].xy))[-len(dutch) // 3 :]
    usual = [regular(writer, VISITS) for writer in writers]
    fingers, few = [regular(by_finger(writer), VISITS) for writer in longest], usual[::4]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old = released(folder)
        with ThreadPoolExecutor(2) as pool:
            jobs = [
                pool.submit(visit, folder / "usual", usual),
                pool.submit(visit, folder / "old", usual, 0, old),
                pool.submit(visit, folder / "daily", few, DAY),
                pool.submit(visit, folder / "old daily", few, DAY, old),
                pool.submit(visit, folder / "fingers", fingers),
            ]
        ours, theirs, daily, old_daily, _ = ([f"{kb:.0f}" for kb in job.result()] for job in jobs)
        rows = [
            ["Enrolled", ours[0], theirs[0]],
            [f"After {VISITS} visits on one day", ours[1], theirs[1]],
            [f"After {VISITS} visits a day apart", daily[1], old_daily[1]],
        ]
        publish("sizes", ["A customer", "kB", "0.1.0, kB"], rows)

        payments = [payment for day in visits_to(folder / "usual", usual) for payment in day]
        tills = {"This version": (ROOT, folder / "usual"), "0.1.0": (old, folder / "old")}
        header = ["", "A second", "Times 0.1.0", "p50, ms", "p99, ms", "p99 / p50", "CPU ms each"]
        publish("http", header, http_rows(tills, payments))

        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        cases = {
            "SVC2004 Task 2": (folder / "usual", usual),
            "Long signatures by finger": (folder / "fingers", fingers),
            "SVC2004, with a receipt": (folder / "usual", usual, 0, "order 1"),
            "SVC2004, visits a day apart": (folder / "daily", few, DAY),
        }
        rows = [[case, *beside_the_bare_till(*given)] for case, given in cases.items()]
        header = ["", "Points", "ms", "The bare till, ms", "Times as fast", "By CPU time"]
        publish("payment", header, rows)


if __name__ == "__main__":
    main()
