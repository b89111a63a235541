"""Keeps machine code in the user's cache folder, so that each kernel is compiled once.

A file starts with a checksum. One that is missing, damaged, half written or cannot be written is
simply compiled again.
"""

import contextlib
import hashlib
import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("GLASSGRAD_CACHE"):
        return Path(chosen)
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get(variable) or os.path.expanduser(usual), "glassgrad")


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def read(name: str) -> bytes | None:
    try:
        stored = (cache_folder() / name).read_bytes()
    except OSError:
        return None
    return stored[32:] if stored[:32] == _checksum(name, stored[32:]) else None


def write(name: str, code: bytes) -> None:
    with contextlib.suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (cache_folder() / name).write_bytes(_checksum(name, code) + code)
