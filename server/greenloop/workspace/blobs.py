"""File contents by digest, so that a snapshot outlives the user's next keystroke."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Set
from pathlib import Path

from greenloop.core.errors import GreenloopError
from greenloop.workspace.storage import UNUSED_SECONDS, write_atomically

KEEP_SECONDS = 24 * 3600  # far longer than any run that may still hold an old snapshot
_MOST_SPARE_BYTES = 12 * 2**20  # Of versions that nothing is known to need, but for the last.


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._holds = folder, folder.with_name("holds")
        folder.mkdir(parents=True, exist_ok=True)
        self.sources: dict[str, dict[str, str]] = {}  # Decoded, by path and then by digest.
        self._added = _MOST_SPARE_BYTES  # Since the last pruning, which each process does at first.

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        if not self.touch(digest):
            write_atomically(self._folder / digest, data)
            self._added += len(data)
        return digest

    def touch(self, digest: str) -> bool:
        """Keeps a blob for another day, and says whether it is there."""
        try:
            os.utime(self._folder / digest)
        except FileNotFoundError:
            return False
        return True

    def digests(self) -> set[str]:
        self._folder.mkdir(parents=True, exist_ok=True)
        return set(os.listdir(self._folder))

    def get(self, digest: str, original: str = "") -> bytes:
        """A blob that is lost or damaged is made anew, if the original still has that content."""
        path = self._folder / digest
        try:
            data = path.read_bytes()
            if digest_of(data) == digest:
                return data
            path.unlink()
        except FileNotFoundError:
            pass
        with contextlib.suppress(OSError):
            data = Path(original).read_bytes() if original else b""
            if digest_of(data) == digest:
                self._folder.mkdir(parents=True, exist_ok=True)
                write_atomically(path, data)
                return data
        raise GreenloopError("An earlier version of a file has left greenloop's cache. Run again.")

    def hold(self, holder: str, digests: Iterable[str]) -> None:
        """Keeps these for a week, in place of those that this holder has named before."""
        self._holds.mkdir(exist_ok=True)
        write_atomically(self._holds / holder, "\n".join(digests).encode())

    @property
    def needs_pruning(self) -> bool:
        return self._added > _MOST_SPARE_BYTES // 4

    def prune(self, in_use: Set[str]) -> None:
        """A file that keeps changing must not fill the disk with its versions."""
        self._added, held = 0, set[str]()
        for hold in self._holds.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                if hold.stat().st_mtime < time.time() - UNUSED_SECONDS:
                    hold.unlink()
                else:
                    held.update(hold.read_text("ascii", "replace").split())
        spare = []
        for path in (self._folder / digest for digest in self.digests() - held - in_use):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                spare.append((status.st_size, status.st_mtime, path))
        # The small ones are kept first: they are source files, which a run may be about to read.
        newest, kept = max((when for _, when, _ in spare), default=0), 0
        for size, when, path in sorted(spare, key=lambda each: (each[0] >> 16, -each[1])):
            kept += size
            if when < time.time() - KEEP_SECONDS or (kept > _MOST_SPARE_BYTES and when < newest):
                path.unlink(missing_ok=True)
