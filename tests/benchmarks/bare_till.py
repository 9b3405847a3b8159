"""A payment's peer: the till that an engineer would write in a day. It has no guards."""

import io
import sqlite3
import time

import numpy as np
from dtaidistance import dtw_ndim


def channels(x, y, pressure=None):
    """(points, 11), or 12 with pressure. Each is standardised."""
    vx, vy = np.gradient(x), np.gradient(y)
    speed, angle = np.hypot(vx, vy), np.arctan2(vy, vx)
    push, turn = np.gradient(speed), np.gradient(np.unwrap(angle))
    columns = [x, y, vx, vy, speed, np.cos(angle), np.sin(angle), push, turn, speed * turn]
    columns += [np.hypot(push, speed * turn), *([] if pressure is None else [pressure])]
    stacked = np.column_stack(columns)
    return (stacked - stacked.mean(axis=0)) / (stacked.std(axis=0) + 1e-9)


class BareTill:
    def __init__(self, path):
        self._db = sqlite3.connect(path)
        self._db.executescript("""
            PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
            CREATE TABLE refs (customer TEXT, channels BLOB);
            CREATE INDEX refs_of ON refs (customer);
            CREATE TABLE verdicts (customer TEXT, time REAL, distance REAL);
        """)

    def close(self):
        self._db.close()

    def enrol(self, customer, files):
        with self._db:
            for data in files:
                self._db.execute(
                    "INSERT INTO refs VALUES (?, ?)", (customer, _read(data).tobytes())
                )

    def pay(self, customer, data):
        query = _read(data)
        rows = self._db.execute("SELECT channels FROM refs WHERE customer = ?", (customer,))
        references = [np.frombuffer(bytearray(row)).reshape(-1, query.shape[1]) for (row,) in rows]
        # The library's default, squared cost is its fastest.
        distance = np.mean([dtw_ndim.distance_fast(one, query) for one in references])
        with self._db:
            row = customer, time.time(), distance
            self._db.execute("INSERT INTO verdicts VALUES (?, ?, ?)", row)
        return distance


def _read(data):
    """The columns are x, y, t, perhaps pressure, and the stroke."""
    x, y, _, *pressure, _ = np.loadtxt(io.BytesIO(data), delimiter=",", skiprows=1).T
    return channels(x, y, *pressure)
