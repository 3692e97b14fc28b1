"""The one store of test results, keyed by the files' content and by the environment.

It is a cache on disk that all of a workspace's processes share. What is missing, damaged or in
another format is simply worked out again.
"""

import contextlib
import functools
import hashlib
import os
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from greenloop.core.errors import GreenloopError
from greenloop.runner.results import TestRun
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import load_json, save_json

FORMAT = 5


@dataclass(frozen=True)
class Series:
    """Results that were got in the same way. Only the newest few of a series are kept."""

    name: str
    kept: int


_SEEN = Series("how tests have ended in plain runs, in whatever environment", kept=30)
_FAILED = Series("the failures of whole runs, with the ignored files as they were", kept=8)


def checks_with(markers: str) -> Series:
    """The results that checks have gathered, a few tests at a time."""
    return Series(f"checks of {markers}", kept=2)


@dataclass(frozen=True)
class Stored:
    snapshot: str
    environment: str
    run: TestRun
    details: dict[str, Any] = field(default_factory=dict)  # Any JSON that must stay with them.


class ResultStore:
    def __init__(self, cache: Path) -> None:
        self._folder = cache
        self.own_stamps: deque[tuple[str, int]] = deque(maxlen=8)  # Of what it last put or got.

    def stamp(self, series: Series, snapshot: str, environment: str) -> tuple[str, int] | None:
        """This differs for each writing. None if nothing is stored."""
        return _stamp(self._file(series, snapshot, environment))

    def _load(self, file: Path) -> Stored | None:
        self.own_stamps.extend(filter(None, [_stamp(file)]))
        return _load(file)

    def put(self, series: Series, stored: Stored) -> None:
        file = self._file(series, stored.snapshot, stored.environment)
        run = _adapter().dump_python(stored.run, mode="json")
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            save_json(file, vars(stored) | {"run": run})
            self.own_stamps.extend(filter(None, [_stamp(file)]))
            for old in self._newest_first(series)[series.kept :]:
                old.unlink()

    def get(self, series: Series, snapshot: str, environment: str) -> Stored | None:
        return self._load(self._file(series, snapshot, environment))

    def newest(self, series: Series) -> Stored | None:
        with contextlib.suppress(OSError, IndexError):
            return self._load(self._newest_first(series)[0])
        return None

    def note_seen(self, files: str, passed: Iterable[str], failed: Iterable[str]) -> None:
        earlier_passed, earlier_failed = self.seen_on(files)
        seen = {
            "passed": [*earlier_passed.union(passed)],
            "failed": [*earlier_failed.union(failed)],
        }
        self.put(_SEEN, Stored(files, "any", TestRun(), seen))

    def seen_on(self, files: str) -> tuple[set[str], set[str]]:
        """The tests that were ever seen to pass on the files with this digest, and to fail."""
        stored = self.get(_SEEN, files, "any")
        seen = stored.details if stored else {}
        return set(seen.get("passed", ())), set(seen.get("failed", ()))

    def note_failures(self, snapshot: str, tests: Iterable[str]) -> None:
        self.put(_FAILED, Stored(snapshot, "any", TestRun(), {"failed": list(tests)}))

    def failures_on(self, snapshot: str) -> list[str]:
        """The tests that failed in the last whole run on these very files."""
        stored = self.get(_FAILED, snapshot, "any")
        return list(stored.details.get("failed", ())) if stored else []

    def last_failures(self) -> list[str]:
        """Those of the last whole run that had any. A patch may well be meant to fix them."""
        with contextlib.suppress(OSError):
            for stored in filter(None, map(_load, self._newest_first(_FAILED))):
                if failed := stored.details.get("failed"):
                    return list(failed)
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

    def _file(self, series: Series, snapshot: str, environment: str) -> Path:
        name = hashlib.sha256(repr((FORMAT, series.name)).encode()).hexdigest()[:8]
        return self._folder / f"results-{name}-{snapshot}-{environment}.json"

    def _newest_first(self, series: Series) -> list[Path]:
        files = self._folder.glob(self._file(series, "*", "*").name)
        return sorted(files, key=os.path.getmtime, reverse=True)


@functools.cache
def _adapter() -> TypeAdapter[TestRun]:
    return TypeAdapter(TestRun)


def _stamp(file: Path) -> tuple[str, int] | None:
    try:
        return file.name, file.stat().st_mtime_ns
    except OSError:
        return None


def _load(file: Path) -> Stored | None:
    data = load_json(file)
    try:
        run = _adapter().validate_python(data["run"])
        return Stored(data["snapshot"], data["environment"], run, dict(data["details"]))
    except (KeyError, TypeError, ValueError):
        return None
