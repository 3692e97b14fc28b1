"""Keeps a workspace's results between processes, and its footprints for the whole repository.

It is a cache. What is missing, damaged or in another format is worked out again.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from greenloop.checkers.ruff import LintResults
from greenloop.checking.results import Results
from greenloop.core.findings import Finding
from greenloop.runner.results import TestResult, TestRun
from greenloop.runner.store import ResultStore
from greenloop.selection.footprints import Footprints
from greenloop.selection.likely import EDITED
from greenloop.workspace.entries import Entries, Entry
from greenloop.workspace.repository import find_repository
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.storage import load_json, workspace_cache, write_atomically
from greenloop.workspace.tree import Tree

_FORMAT = 3


def load_results(tree: Tree, markers: str) -> Results:
    """A new work tree starts from the footprints of another, but from none of its results."""
    own, shared = _files(tree, markers)
    for file in (own, shared):
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
            data = load_json(file)
            entries = Entries().changed({path: Entry(*e) for path, e in data["entries"].items()})
            results = Results(Footprints.from_json(data["footprints"]), entries)
            if data["root"] == str(tree.root):
                _add_results(results, data)
            else:
                results.due = dict.fromkeys(_to_try_first(results.footprints, data), EDITED)
            return results
    return Results()


def last_stored(tree: Tree, markers: str) -> int:
    with contextlib.suppress(OSError):
        return _files(tree, markers)[0].stat().st_mtime_ns
    return 0


def _to_try_first(footprints: Footprints, data: dict[str, Any]) -> list[str]:
    """What failed in the other tree, and one cheap test to show that any can pass in this one."""
    passed = (test for test, (status, _) in data["results"].items() if status == "passed")
    cheapest = sorted(passed, key=lambda test: footprints[test].seconds + footprints[test].setup)
    return [*cheapest[:1], *data["failures"], *filter(None, data["errors"]), *data["due"]]


def _add_results(results: Results, data: dict[str, Any]) -> None:
    run = results.run
    for test, (status, parts) in data["results"].items():
        seconds, setup, *_ = results.footprints[test]
        run.results[test] = TestResult(test, status, seconds, setup, parts=parts)
    run.failures = {test: Finding.model_validate(each) for test, each in data["failures"].items()}
    run.errors = {place: Finding.model_validate(each) for place, each in data["errors"].items()}
    run.missing_modules, run.libraries = dict(data["missing_modules"]), tuple(data["libraries"])
    results.environment, results.is_confirmed = data["environment"], data["is_confirmed"]
    results.order_dependent = dict(data["order_dependent"])
    results.due, results.lints = dict(data["due"]), LintResults.from_json(data["lints"])


def writer_of(results: Results, tree: Tree, snapshot: Snapshot, markers: str) -> Callable[[], None]:
    """It has copies of the results, so that it can run in a thread while checks go on."""
    run, entries, footprints_to_json = results.run, results.entries, results.footprints.serializer()
    copy = TestRun(results=dict(run.results), failures=dict(run.failures), errors=dict(run.errors))
    data: dict[str, Any] = {
        "root": str(tree.root),
        "environment": results.environment,
        "is_confirmed": results.is_confirmed,
        "missing_modules": dict(run.missing_modules),
        "libraries": run.libraries,
        # The next process may have other rights than those under which these were denied.
        "due": results.due | dict.fromkeys(filter(None, run.denied), EDITED),
        "order_dependent": dict(results.order_dependent),
        "lints": results.lints.to_json(),
    }

    def write() -> None:
        data.update(entries=dict(entries.items()), footprints=footprints_to_json())
        data["results"] = {test: (each.status, each.parts) for test, each in copy.results.items()}
        for name, findings in (("failures", copy.failures), ("errors", copy.errors)):
            data[name] = {key: each.model_dump(mode="json") for key, each in findings.items()}
        content = json.dumps(data).encode()
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            for file in dict.fromkeys(_files(tree, markers)):
                write_atomically(file, content)
        if data["is_confirmed"]:  # A later proof can then tell whether a failure is old.
            store, failed = ResultStore(tree.cache), [finding.id for finding in copy.findings]
            store.note_seen(tree.digest_without_ignored(snapshot), copy.passed, failed)
            store.note_failures(snapshot.digest, copy.failures)

    return write


def _files(tree: Tree, markers: str) -> tuple[Path, Path]:
    """The workspace's own, and that which all work trees of its repository share."""
    repository = find_repository(tree.root)
    folder = tree.root.relative_to(repository.top).as_posix() if repository else ""
    key = hashlib.sha256(repr((_FORMAT, folder, markers)).encode()).hexdigest()[:8]
    own = tree.cache / f"checks-{key}.json"
    return own, workspace_cache(repository.common_dir) / own.name if repository else own
