"""What whole runs have shown of earlier versions of the files, for later proofs to ask.

It is a cache on disk that all of a workspace's processes share. What is missing or damaged is
simply worked out again.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from greenloop.core.errors import GreenloopError
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import load_json, save_json

_KEPT = {"seen": 30, "failed": 8}  # So many versions of the files.


class ResultStore:
    def __init__(self, cache: Path) -> None:
        self._folder = cache

    def note_seen(self, files: str, passed: Iterable[str], failed: Iterable[str]) -> None:
        ever_passed, ever_failed = self.seen_on(files)
        self._put("seen", files, ever_passed.union(passed), ever_failed.union(failed))

    def seen_on(self, files: str) -> tuple[set[str], set[str]]:
        """The tests that were ever seen to pass on the files with this digest, and to fail."""
        seen = load_json(self._folder / f"seen-{files}.json")
        return set(_strings(seen.get("passed"))), set(_strings(seen.get("failed")))

    def note_failures(self, snapshot: str, tests: Iterable[str]) -> None:
        self._put("failed", snapshot, (), tests)

    def failures_on(self, snapshot: str) -> list[str]:
        """The tests that failed in the last whole run on these very files, ignored ones too."""
        return _strings(load_json(self._folder / f"failed-{snapshot}.json").get("failed"))

    def last_failures(self) -> list[str]:
        """Those of the last whole run that had any. A patch may well be meant to fix them."""
        with contextlib.suppress(OSError):
            for file in self._newest_first("failed"):
                if failed := _strings(load_json(file).get("failed")):
                    return failed
        return []

    def mark_green(self, snapshot: Snapshot) -> None:
        """Notes that no test fails on these files. It is slow, as it lists every Python file."""
        for content in snapshot.held.values():
            snapshot.blobs.put(content)
        sources = {path: e.ref for path, e in snapshot.entries.items() if path.endswith(".py")}
        with contextlib.suppress(OSError):
            save_json(self._folder / "green.json", sources)

    def changed_since_green(self, snapshot: Snapshot) -> dict[str, bytes]:
        """The earlier content of each Python file that was edited since the tests last passed."""
        earlier = {}
        for path, digest in load_json(self._folder / "green.json").items():
            entry = snapshot.entries.get(path)
            if entry and entry.kind == "file" and entry.ref != digest:
                with contextlib.suppress(GreenloopError, OSError):  # It may have been pruned.
                    earlier[path] = snapshot.blobs.get(str(digest))
        return earlier

    def _put(self, kind: str, digest: str, passed: Iterable[str], failed: Iterable[str]) -> None:
        tests = {"passed": list(passed), "failed": list(failed)}
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            save_json(self._folder / f"{kind}-{digest}.json", tests)
            for old in self._newest_first(kind)[_KEPT[kind] :]:
                old.unlink()

    def _newest_first(self, kind: str) -> list[Path]:
        return sorted(self._folder.glob(f"{kind}-*.json"), key=os.path.getmtime, reverse=True)


def _strings(stored: object) -> list[str]:
    return list(map(str, stored)) if isinstance(stored, list) else []
