"""Lends a proof what the checks know of the same files."""

from dataclasses import replace

from greenloop.checking.storage import load_results
from greenloop.proof.checks import Hints
from greenloop.runner.ids import file_of
from greenloop.runner.launch import Launch
from greenloop.selection.likely import likely_tests
from greenloop.source.outline import MODULE
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree


def load_hints(tree: Tree, base: Snapshot, launch: Launch) -> Hints | None:
    results = load_results(tree, markers="")
    run, footprints = results.run, results.footprints
    is_alike = results.entries.digest == base.digest and results.environment == launch.fingerprint
    if not is_alike or run.errors or not run.results or footprints.tests - run.results.keys():
        return None

    def likely_to_break(patched: Snapshot) -> list[str]:
        paths = patched.entries.differences(base.entries)
        likely = {*likely_tests(footprints, base, patched, paths), *run.failures}
        # A name that is no test's stands for new tests, so its whole file runs.
        new = (name for name in likely - footprints.tests if not name.endswith(MODULE))
        files = set(map(file_of, new))
        return [
            *sorted(files),
            *(t for t in footprints.tests if t in likely and file_of(t) not in files),
        ]

    # Whoever runs one of them alone pays for its shared fixtures.
    timed = {test: run.results[test] for test in footprints.tests}
    timed = {test: each._replace(seconds=each.seconds + each.setup) for test, each in timed.items()}
    return Hints(
        run=replace(run, collected=list(timed), results=timed, seconds=footprints.seconds),
        is_complete=results.is_confirmed,
        users_of=footprints.users_of,
        likely_to_break=likely_to_break,
    )
