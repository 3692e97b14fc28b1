"""A test that fails on both sides counts against a patch, unless that can be shown to be old."""

import asyncio
import os
import re

from greenloop.core.edits import Change, Patch
from greenloop.core.findings import Finding
from greenloop.core.words import some
from greenloop.proof.candidate import Candidate
from greenloop.proof.checks import Checks
from greenloop.proof.comparison import Comparison
from greenloop.runner.ids import Tests, covers, needs_whole_suite
from greenloop.runner.results import TestRun
from greenloop.workspace.git import Checkout, changed_around
from greenloop.workspace.tool_config import read_table
from greenloop.workspace.walk import is_an_environment, is_left_out

_LISTS_PACKAGES = re.compile(
    r"(.*/)?((requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)|[^/]*-requirements\.txt|Pipfile"
    r"|[^/]*\.lock|pylock[^/]*\.toml|environment\.ya?ml|setup\.py)"
)
_TABLES_OF_PACKAGES = {
    "pyproject.toml": ("project", "dependency-groups", "tool.poetry", "tool.uv", "tool.pdm"),
    "setup.cfg": ("options", "options.extras_require"),
}
_METADATA = re.compile("name|version|description|authors|classifiers|readme|urls|license")
_MIGRATION = re.compile(r"(.*/)?(migrations|alembic)/.*")


def that_never_began(comparison: Comparison) -> list[Finding]:
    """On one side or both, none of such a test's checks was made."""
    before, after = comparison.before, comparison.after

    def has_begun(test: str) -> bool:
        was = comparison.tests.earlier_ids.get(test, test)
        began_before = was in before.results and was not in before.not_set_up
        return began_before and test not in after.not_set_up

    return [
        each
        for each in comparison.old_failures
        if each.kind in ("collection", "syntax") or ("::" in each.id and not has_begun(each.id))
    ]


def untried_env_file(candidate: Candidate) -> str:
    """Both sides get their variables from the file as it is on disk."""
    root, name = candidate.patched.root, candidate.checks.settings.env_file or ""
    for change in candidate.patch.changes:
        if root / change.path == root / name and change.after != (root / name).read_bytes():
            return change.path
    return ""


async def not_shown_to_be_old(candidate: Candidate, comparison: Comparison) -> list[Finding]:
    """The failures that count against the patch, each with the reason in its message."""
    checks, failures = candidate.checks, comparison.old_failures
    if candidate.request.require_green:
        return [*failures, *(f for f in comparison.checkers.remaining.values() if f.is_a_run)]
    if not failures:
        return []
    if leaks := comparison.before.leaks:
        why = f"there it may have taken {some(sorted(leaks))} from your tree"
        return [_as_new_failure(each, why) for each in failures]
    if left_out := checks.runner.environment.sandbox.loans.left_out:
        why = f"{some(left_out)} is too large to copy, and so is missing on both sides"
        return [_as_new_failure(each, why) for each in failures]

    files = await asyncio.to_thread(checks.setup.tree.digest_without_ignored, checks.base)
    passed, failed = checks.store.seen_on(files)
    seen_passing = (each.id for each in failures if _passes(each, passed))
    reasons = dict.fromkeys(seen_passing, "it was seen to pass on those very files")
    if checkout := checks.checkout:
        # A failure that was recorded on that commit is known to be old.
        others = [f.id for f in failures if f.id not in reasons and f.id not in failed]
        if shared := await _shared_by_both_sides(checks, checkout, candidate.patch):
            reasons |= dict.fromkeys(others, shared)
        elif others:
            reasons |= await _due_to_newer_files(checks, checkout, others)
    return [_as_new_failure(each, reasons[each.id]) for each in failures if each.id in reasons]


def _passes(failure: Finding, passed: set[str]) -> bool:
    if failure.kind == "session":
        return False
    if "::" in failure.id:
        return failure.id in passed
    return any(needs_whole_suite(failure.id) or covers(failure.id, test) for test in passed)


async def _shared_by_both_sides(checks: Checks, checkout: Checkout, patch: Patch) -> str:
    """The commit's code runs with today's packages, servers, links and submodules."""
    if checkout.has_clashes:
        return "that side is only a guess at how the merge's conflicts should end"
    if lists := [change.path for change in patch.changes if _changes_packages(change)]:
        return f"the change to {some(lists)} means that both sides ran with the new packages"
    env_file = checks.settings.env_file
    if env_file and (checks.base.root / env_file).stat().st_mtime >= checkout.committed_at:
        return f"both sides ran with {env_file} as it is now"
    if own := [change.path for change in patch.changes if _changes_our_settings(change)]:
        return f"both sides ran with the settings in {some(own)} as they are now"
    migrations = [path for path in patch.paths if _MIGRATION.fullmatch(path)]
    rights = checks.runner.environment.launch.rights
    if migrations and (rights.reaches_outside or rights.database):
        return f"both sides may use a database that {some(migrations)} has migrated"
    if checkout.shared:
        return f"both sides ran with {some(checkout.shared)} as it is now"
    if around := await changed_around(checks.base.root, checkout.commit):
        return f"both sides ran with {some(around)} as it is now"
    return ""


def _changes_our_settings(change: Change) -> bool:
    if change.path != "pyproject.toml":
        return change.path == "greenloop.toml"
    sides = change.before, change.after
    was, now = (read_table(side, change.path, "tool", "greenloop") for side in sides)
    return was != now


def _changes_packages(change: Change) -> bool:
    if _LISTS_PACKAGES.fullmatch(change.path):
        return True
    name = change.path.rpartition("/")[2]

    def table(data: bytes | None, dotted: str) -> dict[str, object]:
        keys = dotted.split(".") if name.endswith(".toml") else [dotted]
        found = read_table(data, name, *keys) or {}
        return {key: value for key, value in found.items() if not _METADATA.fullmatch(key)}

    tables = _TABLES_OF_PACKAGES.get(name, ())
    return any(table(change.before, each) != table(change.after, each) for each in tables)


async def _due_to_newer_files(checks: Checks, checkout: Checkout, names: Tests) -> dict[str, str]:
    """Runs the commit's failures without the ignored files that were written after it.

    The change may have generated those. A failure that owes nothing to them stays just as it is.
    """
    tree, base = checks.setup.tree, checks.base

    def is_newer(path: str) -> bool:
        file = tree.root / path
        if not file.is_dir():
            return file.is_file() and file.stat().st_mtime >= checkout.committed_at
        names = [name for name in os.listdir(file) if not is_left_out(file, name)]
        if file.is_symlink() or is_an_environment(names) or file.name == "node_modules":
            return False
        return any(is_newer(f"{path}/{name}") for name in names)

    def find_newer() -> list[str]:
        ignored = (p for p in base.entries if tree.is_ignored(p) or tree.is_ignored(f"{p}/"))
        return list(filter(is_newer, ignored))

    newer = await asyncio.to_thread(find_newer)
    if not newer:
        return {}
    checks.say("Finding out whether the old failures are due to newer, ignored files")
    tests = None if any("::" not in name for name in names) else names
    with_them = await checks.run_tests(base, tests)
    without = await checks.run_tests(base.without(newer), tests)
    why = f"there it ends otherwise without the newer, ignored files, such as {some(newer, 2)}"
    return {name: why for name in names if _ending(name, with_them) != _ending(name, without)}


def _ending(name: str, run: TestRun) -> object:
    found = [each for each in run.findings if covers(each.id, name) or not run.results]
    return [(each.code, [(f.path, f.line) for f in each.frames]) for each in found]


def _as_new_failure(failure: Finding, reason: str) -> Finding:
    message = f"It fails without the change too, but {reason}: {failure.message}"
    return failure.model_copy(update={"old": False, "message": message})
