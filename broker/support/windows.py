"""What Windows does in its own way. Import it only there."""

import hashlib
import struct

import pywintypes
import win32api
import win32crypt
import win32cryptcon
import win32process
import win32security

SERVICE = "tillsign"

# Windows derives a service's account from its name, so this holds before it is installed.
_DIGEST = hashlib.sha1(SERVICE.upper().encode("utf-16-le"), usedforsecurity=False).digest()
_SERVICE_ACCOUNT = "S-1-5-80-" + "-".join(map(str, struct.unpack("<5I", _DIGEST)))
# For the whole machine, since an administrator's commands and the service share a store.
_DPAPI = win32cryptcon.CRYPTPROTECT_LOCAL_MACHINE | win32cryptcon.CRYPTPROTECT_UI_FORBIDDEN


def make_private(path: str) -> None:
    """Only its owner, the service, administrators and the system may open it."""
    allowed = "".join(f"(A;;FA;;;{who})" for who in ("OW", _SERVICE_ACCOUNT, "BA", "SY"))
    descriptor = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
        f"D:P{allowed}", win32security.SDDL_REVISION_1
    )
    win32security.SetFileSecurity(path, win32security.DACL_SECURITY_INFORMATION, descriptor)


def protect(secret: bytes) -> bytes:
    return bytes(win32crypt.CryptProtectData(secret, Flags=_DPAPI))


def unprotect(protected: bytes) -> bytes | None:
    """None if it is damaged, or another machine protected it."""
    try:
        return bytes(win32crypt.CryptUnprotectData(protected, Flags=_DPAPI)[1])
    except pywintypes.error:
        return None


def lower_thread_priority() -> None:
    win32process.SetThreadPriority(win32api.GetCurrentThread(), win32process.THREAD_PRIORITY_LOWEST)
