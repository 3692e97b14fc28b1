"""`apply --only`: some files or hunks of a run's patch, as a patch to be proven on its own."""

from collections.abc import Collection, Sequence

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import GreenloopError
from greenloop.core.plan import Request
from greenloop.core.state import RunState
from greenloop.core.words import count, some
from greenloop.workspace.diffs import grouped_hunks, make_patch
from greenloop.workspace.text import BOM, decode, is_binary


def request_for_a_part(run: RunState, only: Sequence[str]) -> Request:
    """What the user has allowed for the whole holds for the part."""
    if run.fate == "applied" or run.request.against:
        raise GreenloopError(f"Run {run.run_id}'s change is in your files already.")
    part_of(run.patch, only)  # A wrong name is refused at once.
    return Request(
        kind="verify",
        part_of=run.run_id,
        only=tuple(only),
        packages=run.request.packages,
        same_behaviour=run.request.same_behaviour or "refactoring" in run.intends,
        allow=run.request.allow,
        require_green=run.request.require_green,
    )


def starts_in(change: Change) -> list[list[int]]:
    """For each hunk, the new lines at which its edits begin. It may hold a few close together.

    A file that comes, goes or is binary can only be taken whole.
    """
    if not (change.before and change.after) or is_binary(change.before) or is_binary(change.after):
        return [[1]]
    return [[each.new_start + 1 for each in group] for group in grouped_hunks(change)[2]] or [[1]]


def hunks_in(change: Change) -> int:
    return len(starts_in(change))


def names_in(patch: Patch) -> list[str]:
    """Each part that can be taken or left."""
    counts = ((change.path, hunks_in(change)) for change in patch.changes)
    return [f"{p}:{n + 1}" if hunks > 1 else p for p, hunks in counts for n in range(hunks)]


def chosen_part(run: RunState) -> list[str]:
    """It is empty if the user has left nothing out."""
    if not run.left_out:
        return []
    if not (only := [name for name in names_in(run.patch) if name not in run.left_out]):
        raise GreenloopError("You have left all of the change out. Take a part, or discard it.")
    return only


def part_of(patch: Patch, only: Sequence[str]) -> Patch:
    """Each name is a file, a folder, or a file with a hunk's number, such as `a.py:2`."""
    by_path = {change.path: change for change in patch.changes}
    chosen: dict[str, set[int]] = {}
    for name in only:
        path, _, number = name.rpartition(":")
        if whole := [each for each in by_path if f"{each}/".startswith(f"{name.rstrip('/')}/")]:
            chosen |= {each: set(range(1, hunks_in(by_path[each]) + 1)) for each in whole}
        elif path not in by_path:
            raise GreenloopError(f"The change has no {name}. Choose from {some(patch.paths, 8)}.")
        elif number in map(str, range(1, hunks_in(by_path[path]) + 1)):
            chosen.setdefault(path, set()).add(int(number))
        else:
            there = count(hunks_in(by_path[path]), "hunk")
            raise GreenloopError(f"There is no {name}: {path} has {there}, counted from 1.")
    return make_patch(_with_only(by_path[path], numbers) for path, numbers in chosen.items())


def _with_only(change: Change, numbers: Collection[int]) -> Change:
    if len(numbers) == hunks_in(change):
        return change
    old, new, groups = grouped_hunks(change)
    lines, done = [], 0
    for number in sorted(numbers):
        for hunk in groups[number - 1]:
            lines += [*old[done : hunk.start], *new[hunk.new_start : hunk.new_end]]
            done = hunk.end
    text = "".join([*lines, *old[done:]]).removeprefix(BOM)
    after = decode(change.before or b"", change.path).encode(text, change.path)
    return change.model_copy(update={"after": after})
