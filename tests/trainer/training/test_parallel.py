import multiprocessing
import time

import pytest

from broker.support.parallel import mapped_afresh


def test_fresh_processes_keep_the_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert list(mapped_afresh(abs, [-3, 2, -1], jobs=2)) == [3, 2, 1]


def test_a_failed_job_ends_the_others(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = set(multiprocessing.active_children())
    with pytest.raises(ValueError, match="non-negative"):
        list(mapped_afresh(time.sleep, [-1, 600, 600], jobs=2))
    assert set(multiprocessing.active_children()) <= before
