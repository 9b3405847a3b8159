"""Staff sign in with a name and a PIN, at a device that has a token, for a short while."""

import hashlib
import hmac
import math
import re
import secrets
import time
from itertools import pairwise

from edge_agent.errors import NotEnrolledError, TillsignError
from edge_agent.service.failures import Code, Refusal
from edge_agent.service.tokens import Rank, digest_of
from edge_agent.store.ids import normalised
from edge_agent.store.staff import Member, Misses, SignIn, StaffFile
from edge_agent.store.store import Store

TOKEN_PREFIX = "staff."
SIGN_IN_SECONDS = 900
PIN_DIGITS = 6
FREE_TRIES = 5
WAITS = 60, 120, 240, 480, 900
"""Seconds, after the fifth wrong PIN in a row and each later one."""
MAX_NAME = 40


def new_pin() -> str:
    while _is_obvious(pin := f"{secrets.randbelow(10**PIN_DIGITS):0{PIN_DIGITS}}"):
        pass
    return pin


def add_member(staff: StaffFile, store: Store, name: str, rank: Rank, pin: str) -> None:
    """For one who is there already, it ends their sign-ins and their waits."""
    if not re.fullmatch(f"[0-9]{{{PIN_DIGITS},12}}", pin):
        raise TillsignError(f"a PIN has {PIN_DIGITS} to 12 digits")
    if _is_obvious(pin):
        raise TillsignError("that PIN is among the first that anyone would try")
    salt = secrets.token_bytes(16)
    member = Member(_name(name), rank, salt, _hash(pin, salt))
    with staff.transaction():
        staff.remove(member.name)
        staff.add(member)
        _log(store, "staff", f"{member.name}: {rank}, with a new PIN")


def remove_member(staff: StaffFile, store: Store, name: str) -> None:
    if not staff.remove(_name(name)):
        raise _nobody(name)
    _log(store, "staff", f"{_name(name)}: removed")


class SignIns:
    """`run` is new at each start of the service, since uptime begins again with the machine."""

    def __init__(self, staff: StaffFile, store: Store, run: str):
        self.staff, self._store, self._run = staff, store, run

    def begin(self, name: str, pin: str, device_token: str) -> tuple[str, SignIn]:
        """Returns the token that stands for them."""
        staff, name, device = self.staff, _name(name), digest_of(device_token.encode())
        member, misses = self._count_a_try(name, device)
        if not hmac.compare_digest(_hash(pin, member.salt), member.hash):
            _log(self._store, "wrong PIN", f"{name}: {misses.number} in a row")
            left = max(FREE_TRIES - misses.number, 0)
            raise Refusal(403, Code.WRONG_PIN, "the PIN is wrong", tries_left=left)
        token = TOKEN_PREFIX + secrets.token_hex(24)
        new = SignIn(name, member.role, device, time.time(), time.monotonic())
        with staff.transaction():
            if staff.members().get(name) != member:  # removed or reset meanwhile
                raise _nobody(name)
            staff.set_misses(name, device, Misses())
            staff.remove_sign_ins_before(new.time - SIGN_IN_SECONDS)
            staff.add_sign_in(self._digest(token), new)
        _log(self._store, "sign in", f"{member.role}/{name}")
        return token, new

    def find(self, token: str) -> SignIn | None:
        found = self.staff.sign_in(self._digest(token))
        return found if found and seconds_left(found) > 0 else None

    def end(self, token: str) -> None:
        self.staff.remove_sign_in(self._digest(token))

    def _count_a_try(self, name: str, device: bytes) -> tuple[Member, Misses]:
        """Before the slow hash, so that guesses sent at once are all counted."""
        with self.staff.transaction():
            if not (member := self.staff.members().get(name)):
                raise _nobody(name)
            now, before = time.time(), self.staff.misses(name, device)
            misses = Misses(before.number, min(before.time, now))  # the clock may have gone back
            if (wait := _wait(misses, now)) <= 0:
                misses = Misses(misses.number + 1, now)
            if misses != before:
                self.staff.set_misses(name, device, misses)
        if wait > 0:
            why = f"too many wrong PINs; try again in {wait} s, or at another device"
            raise Refusal(429, Code.PIN_LOCKED, why, retry_after=wait)
        return member, misses

    def _digest(self, token: str) -> bytes:
        return digest_of(f"{self._run} {token}".encode())


def seconds_left(sign_in: SignIn) -> int:
    """Uptime cannot be set back, and the wall clock also runs while the machine sleeps."""
    passed = max(time.monotonic() - sign_in.uptime, time.time() - sign_in.time)
    return math.ceil(SIGN_IN_SECONDS - passed)


def _wait(misses: Misses, now: float) -> int:
    if misses.number < FREE_TRIES:
        return 0
    return math.ceil(misses.time + WAITS[min(misses.number - FREE_TRIES, len(WAITS) - 1)] - now)


def _is_obvious(pin: str) -> bool:
    """A run such as 123456, or a repeat such as 121212."""
    steps = {(int(b) - int(a)) % 10 for a, b in pairwise(pin)}
    return len(steps) == 1 or len(set(pin)) < 3 or pin in (pin + pin)[1:-1]


def _hash(pin: str, salt: bytes) -> bytes:
    return hashlib.scrypt(pin.encode(errors="replace"), salt=salt, n=2**14, r=8, p=5)


def _name(name: str) -> str:
    return normalised(name, "a name", MAX_NAME)


def _nobody(name: str) -> NotEnrolledError:
    return NotEnrolledError(f"no member of staff is called {name!r}")


def _log(store: Store, event: str, detail: str) -> None:
    with store.database.transaction():
        store.audit.record(event, detail=detail)
