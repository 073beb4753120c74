"""Builds kept on disk, for any number of processes at once.

An entry is one file, named by its key and ending in a checksum. It appears whole or not at all, and
is read whole, so that nothing which happens to it later can reach a running program. A cache that
cannot be used only costs time.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mapal.backends.receipts import logger

DEFAULT_MEGABYTES = 1024
_ABANDONED_SECONDS = 24 * 3600  # by then, a lock or a draft is one that a killed process left
_OURS = re.compile(r"[0-9a-f]{64}\.(entry|lock|\w+\.draft)")  # the folder may hold other files
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True, slots=True)
class Cache:
    folder: Path
    limit: int  # in bytes

    @staticmethod
    def of_user() -> Cache:
        import platformdirs

        folder = os.environ.get("MAPAL_CACHE_DIR") or platformdirs.user_cache_dir("mapalc")
        setting = os.environ.get("MAPAL_CACHE_MB") or str(DEFAULT_MEGABYTES)
        if not setting.isdecimal():
            logger.warning("MAPAL_CACHE_MB is `%s`, not a whole number; it is ignored", setting)
            setting = str(DEFAULT_MEGABYTES)
        return Cache(Path(folder), int(setting) << 20)

    def fetch(self, inputs: object, make: Callable[[], bytes]) -> tuple[bytes, bool]:
        """What `make` gives, and whether it was there already.

        It must depend only on the compiler's own files and on the `repr` of `inputs`.
        """
        if not self.limit:
            return make(), False
        key = hashlib.sha256(ascii((_own_code(), inputs)).encode()).hexdigest()
        entry = self.folder / f"{key}.entry"
        if (data := _read(entry)) is not None:
            return data, True
        with _turn(entry.with_suffix(".lock")):
            if (data := _read(entry)) is not None:
                return data, True
            data = make()
            try:
                if len(data) + _CHECKSUM_BYTES <= self.limit:  # or it would push out all the rest
                    _write(entry, data)
                self._trim()
            except OSError as error:
                logger.info("cannot keep a build in %s: %s", self.folder, error.strerror)
        return data, False

    def _trim(self) -> None:
        """Removes the entries used longest ago until the rest fit, and what was abandoned."""
        files = []
        for file in os.scandir(self.folder):
            if _OURS.fullmatch(file.name):
                with suppress(FileNotFoundError):
                    files.append((file.stat().st_mtime, file.stat().st_size, Path(file.path)))
        room = self.limit
        for used, size, path in sorted(files, reverse=True):
            room -= size
            is_old = time.time() - used > _ABANDONED_SECONDS
            is_unwanted = room < 0 if path.suffix == ".entry" else is_old
            if is_unwanted:
                path.unlink(missing_ok=True)


NO_CACHE = Cache(Path(), limit=0)


def _checksum(entry: Path, data: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + data).digest()


def _read(entry: Path) -> bytes | None:
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    data = stored[:-_CHECKSUM_BYTES]
    if stored[-_CHECKSUM_BYTES:] != _checksum(entry, data):
        logger.info("%s is damaged, and will be built again", entry)
        return None
    with suppress(OSError):
        os.utime(entry)
    return data


def _write(entry: Path, data: bytes) -> None:
    draft = entry.with_suffix(f".{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(data + _checksum(entry, data))
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _turn(lock: Path) -> Iterator[None]:
    """Waits for whoever is making the same entry. This only saves work, so it may fail."""
    with ExitStack() as held:
        with suppress(OSError):
            lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = held.enter_context(lock.open("ab"))
            fcntl.flock(file, fcntl.LOCK_EX)
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a forked child may share the file
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


@functools.cache
def _own_code() -> str:
    """A digest of the compiler, its runtime and its library, and of the Python that runs them."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"{sys.version} {np.__version__}".encode())
    for folder, subfolders, names in os.walk(package, followlinks=True):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            with suppress(OSError):  # such as an editor's dangling link
                digest.update(name.encode(errors="replace") + Path(folder, name).read_bytes())
    return digest.hexdigest()
