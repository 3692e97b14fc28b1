"""Tells the commits that someone has made since a given time from those that they only took in.

A new commit counts as theirs unless git's own logs show that it came from elsewhere.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from greenloop.core.errors import GreenloopError
from greenloop.workspace.git import answer_to, head_of
from greenloop.workspace.repository import find_repository

_SLACK_SECONDS = 2  # git counts whole seconds.
_MAKES_A_COMMIT = re.compile(
    r"commit|cherry-pick|revert|am:|[^:]*: Merge made"
    r"|[^:]*\((pick|continue|reword|edit|squash|fixup)\):"
)
_LOG_ENTRY = re.compile(r"(?m)^(\w+) (.+?)@\{(\d+)\} (.*)$")


async def recent_commits(root: Path, now: float) -> tuple[str, ...]:
    """Those that exist already, though their dates would not show it."""
    try:
        return tuple((await answer_to(root, "rev-list", "--all", _since(now))).split())
    except GreenloopError:  # There is no repository, or no git.
        return ()


def _since(time: float) -> str:
    return f"--since=@{int(time) - _SLACK_SECONDS}"


def commits_being_merged(root: Path) -> list[str]:
    repository = find_repository(root)
    try:
        return (repository.git_dir / "MERGE_HEAD").read_text().split() if repository else []
    except OSError:
        return []


async def foreign_heads(root: Path, since: float, known: Collection[str], head: str) -> list[str]:
    """The newest commits that the files now build on, and that are not of the work since then.

    `known` were there already, and `head` was checked out. That one comes first, if at all.
    """
    tips = list(filter(None, (await head_of(root), *commits_being_merged(root))))
    if tips in ([], [head]):
        return tips
    made, replaced, elsewhere = await _read_the_logs(root, since)
    asked = "rev-list", "--topo-order", "--reverse", _since(since), "--stdin"
    rows = await answer_to(root, *asked, "--parents", stdin=_lines([*tips, *replaced.values()]))
    parents = {commit: others for commit, *others in map(str.split, rows.splitlines())}
    theirs = set((await answer_to(root, *asked, stdin=_lines(elsewhere))).split())

    own = set[str]()
    for commit in (each for each in parents if each not in known and each != head):
        if commit in made or commit not in theirs or not own.isdisjoint(parents[commit]):
            own.add(commit)
    for commit in (each for each in tips if each in own):  # The list grows as it is read.
        tips += [c for c in (*parents[commit], replaced.get(commit)) if c and c not in tips]
    heads = [each for each in tips if each not in own]
    if heads[1:]:
        newest = await answer_to(root, "merge-base", "--independent", *heads)
        heads = [each for each in heads if each in newest]
    return sorted(heads, key=lambda each: each != head)


def _lines(commits: Collection[str]) -> bytes:
    return "".join(f"{each}\n" for each in commits).encode()


async def _read_the_logs(root: Path, since: float) -> tuple[set[str], dict[str, str], set[str]]:
    """The commits made in this work tree, what each has taken the place of, and other people's."""
    asked = "log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gD %gs"
    logs = defaultdict[str, list[tuple[str, int, str]]](list)
    listing = await answer_to(root, *asked, "--all")
    for commit, reference, time, action in reversed(_LOG_ENTRY.findall(listing)):
        logs[reference].append((commit, int(time), action))

    made, replaced, elsewhere = set[str](), dict[str, str](), set[str]()
    for reference, log in logs.items():
        new = [(commit, action) for commit, time, action in log if time >= since - _SLACK_SECONDS]
        if reference.startswith("refs/remotes/"):
            elsewhere.update(commit for commit, action in new if "by push" not in action)
        elif reference.rpartition("/")[2] == "HEAD":
            made_there = {commit for commit, action in new if _MAKES_A_COMMIT.match(action)}
            replaced |= {c: old for c, old in _rewritten(log) if c in made_there}
            pulls = [(commit, action) for commit, action in new if action.startswith("pull")]
            elsewhere.update(f"{commit}^2" for commit, action in pulls if ": Merge made" in action)
            elsewhere.update(commit for commit, _ in pulls if commit not in made_there)
            if reference == "HEAD":
                made = made_there
            elif log[0][1] < int(since):  # One that has been added since is most likely their own.
                elsewhere |= made_there
    return made, replaced, elsewhere - made


def _rewritten(log: Iterable[tuple[str, int, str]]) -> Iterator[tuple[str, str]]:
    """Each commit that an amendment or a rebase has made, with what was checked out before."""
    previous = before_a_rebase = ""
    for commit, _, action in log:
        if "(start):" in action:
            before_a_rebase = previous
        elif "(finish):" in action or "(abort):" in action:
            before_a_rebase = ""
        elif before_a_rebase or "(amend):" in action:
            yield commit, before_a_rebase or previous
        previous = commit
