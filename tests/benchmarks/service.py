"""The service under load, with few and many customers: python -m tests.benchmarks.service

With --disturbed, only payments during a backup, a restore, stalled connections and the like.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path

import numpy as np

from edge_agent import Modality, Verifier
from edge_agent.capture import plain_csv
from edge_agent.release.file import Release
from edge_agent.till.models import installed_path
from tests.benchmarks.page import publish
from tests.benchmarks.size import sized
from tests.benchmarks.speed import process
from tests.helpers import stores
from tests.helpers.kills import lost_after_kills
from tests.helpers.pictures import page, saved
from tests.helpers.service import http_stalls, serving, stalled
from tests.helpers.support import CORPORA, program, save, writer
from trainer.corpus.read import read_corpora

DISTURBED = sized(1000, 200)  # customers
RNG = np.random.default_rng(0)
REFRESH = """
import os, sys
from edge_agent import Modality, Verifier
os.nice(19)
for _ in Verifier(sys.argv[1]).refresh_templates(Modality.PEN): pass
"""


def load(service, queries, customers, clients, requests):
    """Requests a second, the median, p99 and longest in ms, and MB. Half are forgeries."""
    headers = {"Authorization": f"Bearer {service.token('checkout')}"}
    work = [(customers[n % len(customers)], RNG.integers(30)) for n in range(requests)]

    def client(share):
        connection, times = http.client.HTTPConnection(service.url.removeprefix("http://")), []
        for customer, choice in share:
            body = queries[customer % len(queries)][choice]
            start = time.perf_counter()
            connection.request("POST", f"/v1/verify?customer={customer}", body, headers)
            assert "decision" in json.load(connection.getresponse())
            times.append(time.perf_counter() - start)
        return times

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(list(pool.map(client, (work[n::clients] for n in range(clients)))))
    rate = requests / (time.perf_counter() - start)
    worker = (*service.workers(), service.process)[0]
    status = Path(f"/proc/{worker.pid}/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    spread = (f"{ms:.1f}" for ms in 1000 * np.percentile(times, [50, 99, 100]))
    return [f"{rate:.0f}", *spread, f"{peak:.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, nargs="*", default=sized([100, 10_000], [10]))
    parser.add_argument("--kills", type=int, default=sized(40, 2))
    parser.add_argument("--disturbed", action="store_true")
    options = parser.parse_args()
    writers = read_corpora([CORPORA / "svc2004-task2.zip"], sized(20, 3)).writers
    mixed = [
        [s for pair in zip(w.genuine[5:], w.forged, strict=False) for s in pair] for w in writers
    ]
    references = [w.genuine[:5] for w in writers]
    queries, rows = [list(map(plain_csv.encode, own)) for own in mixed], []
    with tempfile.TemporaryDirectory() as folder:
        header = ["During", "Seconds", "Payments", "Failed", "p50, ms", "Longest, ms"]
        publish("disturbed", header, list(disturbed(Path(folder), references, queries)))
    if options.disturbed:
        return
    with tempfile.TemporaryDirectory() as folder:
        homes = {count: Path(folder, str(count)) for count in options.customers}
        for count, home in homes.items():
            stores.fill(home, references, count)
        os.sync()
        # The sizes take turns, and the median turn counts: a shared machine's speed drifts.
        for clients, workers, requests in sized([(1, 1, 100), (8, 2, 300)], [(8, 2, 16)]):
            rows += in_turns(homes, queries, clients, workers, requests)
        # Each file is verified once at a till, since a second time would be a replay.
        files, sizes = save(Path(folder), writer(1).genuine[5:8]), []
        for count, home in homes.items():
            with Verifier(home) as till:
                till.enrol("new", writer(1).genuine[:5])
            command = program("tillsign"), "verify", "new", "--home", home
            seconds, peak = np.median([process(*command, file) for file in files], axis=0)
            size = (home / "store.sqlite").stat().st_size / count / 1000
            sizes.append([f"{count:,}", f"{seconds:.2f}", f"{peak:.0f}", f"{size:.0f}"])
        customers = np.random.default_rng(0).permutation(count).tolist()
        rows.append(
            [
                f"{count:,}, during a change of release",
                "1",
                "1",
                *switching(home, queries, customers),
            ]
        )
    header = ["Customers", "Clients", "Workers", "A second", "p50, ms", "p99, ms", "Longest, ms"]
    publish("service", [*header, "Peak MB"], rows)
    publish("stores", ["Customers", "`tillsign verify`, s", "Peak MB", "kB a customer"], sizes)
    if options.kills:
        with tempfile.TemporaryDirectory() as folder:
            acknowledged, lost = lost_after_kills(Path(folder), options.kills)
        row = [str(options.kills), f"{acknowledged:,}", str(len(lost))]
        publish("kills", ["Kills", "Enrolments acknowledged", "Lost"], [row])


def disturbed(folder, references, queries, count=DISTURBED):
    """The service has its default settings, and may open 1,024 files."""
    home, other, leaving = folder / "home", folder / "other", iter(range(count // 2, count))

    def tillsign(*arguments, home=home):
        result = stores.tillsign(home, *arguments)
        assert result.returncode == 0, result.stderr

    def erase():
        tillsign("erase", next(leaving), "--yes")
        with service.client("manager") as manager:
            manager.post("/v1/erase", params={"customer": next(leaving)}).raise_for_status()

    def erase_during_backup():
        with ThreadPoolExecutor(1) as pool:
            backup = pool.submit(tillsign, "backup", folder / "second")
            while not backup.done():
                erase()
            backup.result()

    def restore():
        tillsign("restore", folder / "others")
        with service.client("manager") as manager:
            last = manager.get("/v1/customers", params={"customer": 2 * count - 1})
            assert last.json()["customers"]

    def stall(connections, token=None):
        with stalled(service, connections, http_stalls(token)):
            time.sleep(sized(1.5, 0.1))

    def upload():
        scan = page(references[0][0])
        large = saved(np.pad(scan, ((2000, 2000), (1500, 1500)), "edge"))
        long = b"x,y\n" + b"".join(b"%d,%d\n" % (n, n % 97) for n in range(99_000))

        def check(capture):
            with service.client("manager") as manager:
                assert manager.post("/v1/check", content=capture).status_code in (204, 422)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(check, [large, long, long] * sized(3, 1)))

    stores.fill(home, references, count)
    stores.fill(other, references, 2 * count)
    tillsign("backup", folder / "others", home=other)
    os.sync()
    with serving(home) as service:
        time.sleep(2)  # until every worker is up
        for name, disturbance in {
            "Nothing": lambda: time.sleep(1),
            f"A backup of {count:,} customers": lambda: tillsign("backup", folder / "first"),
            "Erasures, by command and by request": lambda: [erase() for _ in range(3)],
            "Erasures during a backup": erase_during_backup,
            f"A restore that adds {count:,}": restore,
            "1,000 stalled connections": lambda: stall(1000),
            "1,000 with a token": lambda: stall(1000, service.token("manager")),
            "5,000 stalled connections": lambda: stall(5000),
            "8 managers' large uploads": upload,
        }.items():
            yield [name, *paying_during(disturbance, service, queries, range(count // 2))]


def paying_during(disturbance, service, queries, customers):
    """A checkout pays again and again, each time on a new connection."""
    headers, done = {"Authorization": f"Bearer {service.token('checkout')}"}, threading.Event()

    def pay(customer):
        body, start = queries[customer % len(queries)][RNG.integers(30)], time.perf_counter()
        try:
            with closing(http.client.HTTPConnection(*service.address)) as connection:
                connection.request("POST", f"/v1/verify?customer={customer}", body, headers)
                failed = "decision" not in json.load(connection.getresponse())
        except (OSError, ValueError, http.client.HTTPException):
            failed = True
        return time.perf_counter() - start, failed

    def checkout():
        turns = cycle(RNG.permutation(customers))
        return [pay(next(turns)) for _ in iter(lambda: done.wait(0.02), True)]

    with ThreadPoolExecutor(1) as pool:
        paid, start = pool.submit(checkout), time.perf_counter()
        try:
            disturbance()
        finally:
            done.set()
    seconds, (times, failed) = time.perf_counter() - start, np.transpose(paid.result())
    spread = (f"{ms:.0f}" for ms in 1000 * np.percentile(times, [50, 100]))
    return [f"{seconds:.1f}", str(len(times)), f"{failed.sum():.0f}", *spread]


def in_turns(homes, queries, clients, workers, requests):
    found, rng = defaultdict(list), np.random.default_rng([clients, workers])
    with ExitStack() as stack:
        options = "--workers", str(workers)
        services = {n: stack.enter_context(serving(home, *options)) for n, home in homes.items()}
        time.sleep(2)  # until every worker is up
        for _ in range(3):
            for count, service in services.items():
                customers = rng.permutation(count).tolist()
                found[count].append(load(service, queries, customers, clients, requests))
    return [
        [
            f"{count:,}",
            str(clients),
            str(workers),
            *sorted(runs, key=lambda r: int(r[0]))[1],
        ]
        for count, runs in found.items()
    ]


def switching(home, queries, customers):
    """One client, while a release arrives and another process embeds everyone, as an agent does."""
    with Verifier(home) as till:
        old = till.models.get().release
    weights = {name: np.float32(1.01) * tensor for name, tensor in old.model.weights.items()}
    with serving(home, "--workers", "1") as service, ThreadPoolExecutor(1) as pool:
        running = pool.submit(load, service, queries, customers, 1, sized(400, 40))
        time.sleep(0.2)
        Release(old.model.with_weights(weights), old.manifest).save(
            installed_path(home, Modality.PEN)
        )
        with subprocess.Popen([sys.executable, "-c", REFRESH, home]) as refresher:
            try:
                return running.result()
            finally:
                refresher.kill()


if __name__ == "__main__":
    main()
