"""What greenloop does with git: lend a sandbox its history, read a commit, and make one."""

import functools
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from greenloop.core.edits import Edit, Patch
from greenloop.core.errors import Action, GreenloopError
from greenloop.workspace import process
from greenloop.workspace.patchfile import MAX_PATCH_FILES
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.spelling import folders_of

_HOOK_SECONDS = 600
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def without_git_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Inside a git hook these point at the user's repository, which a sandbox must not reach."""
    places = ("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "PREFIX")
    return {name: value for name, value in env.items() if name not in {f"GIT_{p}" for p in places}}


def pin_the_work_tree() -> None:
    """In a linked work tree, git gives its hooks GIT_DIR alone.

    That makes any folder in which we start git the top of the tree, and not just the hook's own.
    """
    if "GIT_DIR" in os.environ:
        for name in ("GIT_DIR", "GIT_WORK_TREE"):
            os.environ[name] = os.path.abspath(os.environ.get(name, "."))


async def answer_to(
    root: Path, *arguments: str, index: Path | None = None, stdin: bytes = b""
) -> str:
    said = await output_of(root, *arguments, index=index, stdin=stdin)
    return said.decode("utf-8", "replace").rstrip("\n")


async def output_of(
    root: Path,
    *arguments: str,
    index: Path | None = None,
    stdin: bytes = b"",
    is_a_submodule: bool = False,
) -> bytes:
    env = without_git_variables(os.environ) if is_a_submodule else dict(os.environ)
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    done = await process.run(["git", *arguments], root, env, stdin, timeout=_HOOK_SECONDS)
    if done.status != 0:
        raise GreenloopError(f"git {arguments[0]} failed: {done.complaint or 'no message'}")
    return done.out


def _rows_of(listing: bytes) -> list[str]:
    return [path for path in os.fsdecode(listing).split("\0") if path]


def _literal(paths: Sequence[str]) -> list[str]:
    return ["--", *(f":(literal){path}" for path in paths)]


async def require_repository(root: Path) -> None:
    if not await head_of(root):
        raise GreenloopError(f"{root} has no commit to build on.", Action.APPLY_WITHOUT_COMMIT)
    git_dir = root / await answer_to(root, "rev-parse", "--git-dir")
    if any((git_dir / f"{each}_HEAD").exists() for each in ("MERGE", "CHERRY_PICK", "REVERT")):
        message = "git is in the middle of a merge. Finish it."
        raise GreenloopError(message, Action.APPLY_WITHOUT_COMMIT)


@dataclass(frozen=True)
class Checkout:
    snapshot: Snapshot
    shared: tuple[str, ...]  # Links, submodules and huge files that differ, and stay as they are.
    committed_at: int = 0
    commit: str = ""
    has_clashes: bool = False  # It stands for a merge that had to be finished by hand.


async def at_commit(tree: Snapshot, name: str) -> Checkout:
    """The working tree as a checkout of that commit would leave it. Ignored files stay."""
    git = functools.partial(answer_to, tree.root)
    try:
        commit = await git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GreenloopError:
        await git("rev-parse", "--git-dir")  # If git refuses the repository, it says why.
        message = f"{name} is not a commit of a repository at {tree.root}."
        raise GreenloopError(f"{message} Name one, such as HEAD or main.") from None
    time = await git("show", "--no-patch", "--no-show-signature", "--format=%ct", commit)
    return replace(await _checked_out(tree, commit, name), committed_at=int(time), commit=commit)


async def head_and_index(tree: Snapshot, name: str) -> tuple[Checkout, Snapshot]:
    """That commit, and the files as a commit of the index would have them."""
    root = tree.root
    staged = await _checked_out(tree, await answer_to(root, "write-tree"), "the index")
    if name == "HEAD" and not await answer_to(root, "rev-list", "--max-count=1", "--all"):
        empty = await answer_to(root, "hash-object", "-t", "tree", "--stdin")
        return await _checked_out(tree, empty, "an empty repository"), staged.snapshot
    return await at_commit(tree, name), staged.snapshot


async def _checked_out(tree: Snapshot, revision: str, name: str, within: str = "") -> Checkout:
    """`within` is the folder of a submodule, with its slash."""
    root = tree.root / within
    git = functools.partial(output_of, root, is_a_submodule=bool(within))
    rows = (row.partition("\t") for row in _rows_of(await git("ls-tree", "-r", "-z", revision)))
    listed = {path: facts.split() for facts, _, path in rows}
    modes = {path: mode for path, (mode, _, _) in listed.items()}
    # An index of that commit, so that nothing marked in the user's own can hide a change.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        await git("read-tree", "--no-sparse-checkout", revision, index=index)
        await git("update-index", "-q", "--refresh", index=index)
        changed = set(_rows_of(await git(*_UNTRACKED, "--modified", index=index)))
    tagged = _rows_of(await git("ls-files", "-z", "-t"))
    skipped = (row[2:] for row in tagged if row.startswith("S "))
    sparse = {path for path in skipped if within + path not in tree.entries}
    submodules = [p for p, mode in modes.items() if mode == "160000" and _is_a_clone(root / p)]
    changed -= {*sparse, *submodules}
    if len(changed) > MAX_PATCH_FILES:
        message = f"Over {MAX_PATCH_FILES:,} files differ from {name}. Name a later commit."
        raise GreenloopError(message)
    edits, shared = [], []
    for path in sorted(changed):
        ours = within + path
        entry, mode = tree.entries.get(ours), modes.get(path)
        above = (tree.entries.get(up) for up in folders_of(ours))
        if any(each and each.kind != "folder" for each in above):
            continue  # in an environment that nobody has ignored
        if mode is None and (entry is None or entry.kind == "outside"):
            continue  # such as a cache, a nested clone, or a link to an environment
        if (entry and entry.kind != "file") or not (mode or "100").startswith("100"):
            shared.append(ours)
            continue
        content = mode and await git("cat-file", "--filters", f"{revision}:./{path}")
        executable = mode == "100755" and os.name != "nt"
        edits.append(Edit(path=ours, content=content if mode else None, executable=executable))
    tree = tree.with_edits(edits)
    for path in submodules:
        try:
            inner = await _checked_out(tree, listed[path][2], name, f"{within}{path}/")
        except GreenloopError:  # That commit has not been fetched.
            shared.append(within + path)
        else:
            tree, shared = inner.snapshot, [*shared, *inner.shared]
    return Checkout(tree, tuple(shared))


def _is_a_clone(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


async def changed_around(root: Path, commit: str) -> list[str]:
    """What may differ from this commit, and is in no patch: other folders, and nested clones."""
    if not commit:
        return []
    found = [path for path in _rows_of(await output_of(root, *_UNTRACKED)) if path.endswith("/")]
    if await answer_to(root, "rev-parse", "--show-prefix"):
        for question in (("diff", "--name-only", "-z", commit), _UNTRACKED):
            found += _rows_of(await output_of(root, *question, "--", ":/", ":!."))
    return found


async def head_of(root: Path) -> str:
    """Empty if there is no commit, no repository or no git."""
    try:
        return await answer_to(root, "rev-parse", "--verify", "HEAD")
    except (GreenloopError, OSError):
        return ""


async def require_clean(root: Path, paths: Sequence[str]) -> None:
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "--ignored", "-uall")
    if dirty := await answer_to(root, *status, *_literal(paths)):
        name = dirty.split("\0")[0][3:]
        raise GreenloopError(
            f"{name} has uncommitted changes, which would end up in our commit. "
            "Commit or stash them. Nothing was changed.",
            Action.APPLY_WITHOUT_COMMIT,
        )


async def commit(root: Path, patch: Patch, message: str) -> str:
    """Commits the patch's files as they are on disk, through the user's hooks.

    An index of our own keeps what the user has staged out of the commit, and staged.
    """
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        await answer_to(root, "read-tree", "HEAD", index=index)
        await answer_to(root, "add", "--all", *_literal(patch.paths), index=index)
        await answer_to(root, "commit", "--quiet", "--file=-", index=index, stdin=message.encode())
    await answer_to(root, "reset", "--quiet", "HEAD", *_literal(patch.paths))
    return await answer_to(root, "rev-parse", "--short", "HEAD")
