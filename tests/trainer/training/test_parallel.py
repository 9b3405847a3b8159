import multiprocessing
import time

import pytest

from broker.support.parallel import mapped


def test_fresh_processes_keep_the_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert list(mapped(abs, [-3, 2, -1], jobs=2, spawn=True)) == [3, 2, 1]


def test_a_failed_job_ends_the_others(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = set(multiprocessing.active_children())
    with pytest.raises(ValueError, match="non-negative"):
        list(mapped(time.sleep, [-1, 600, 600], jobs=2, spawn=True))
    assert set(multiprocessing.active_children()) <= before
