"""Share work among processes, with the standard library alone, since a till has no joblib."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_function: Callable[[Any], Any]


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mapped(
    function: Callable[[T], R], items: Sequence[T], jobs: int, spawn: bool = False
) -> Iterator[R]:
    """In order. Each process gets `function` once, however much it holds.

    `spawn` is for long jobs in torch, whose threads and CUDA do not survive a fork.
    """
    if (jobs := min(jobs, len(items))) < 2:
        yield from map(function, items)
        return
    from multiprocessing import active_children, get_context

    if spawn:  # the new processes read this as they start, and so share the cores
        os.environ.setdefault("OMP_NUM_THREADS", str(max(cores() // jobs, 1)))
    others = set(active_children())
    with workers(function, jobs, get_context("spawn" if spawn else None)) as (pool, call):
        try:
            yield from pool.map(call, items, chunksize=max(len(items) // (32 * jobs), 1))
        except BaseException:  # after a failure or Ctrl-C, do not wait for long jobs
            for process in set(active_children()) - others if spawn else ():
                process.terminate()
            raise


@contextmanager
def workers(
    function: Callable[[T], R], jobs: int, context: Any = None
) -> Iterator[tuple[futures.Executor, Callable[[T], R]]]:
    """A pool, and what to submit to it in the place of `function`."""
    pool = futures.ProcessPoolExecutor(jobs, context, initializer=_adopt, initargs=(function,))
    try:
        yield pool, _call
    finally:
        pool.shutdown(cancel_futures=True)


def follow_parent(end: Callable[[], None]) -> None:
    """For a worker: leave Ctrl-C to the parent, and `end` when it does, even if it is killed."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            end()

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _adopt(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    follow_parent(lambda: os._exit(1))


def _call(item: Any) -> Any:
    return _function(item)
