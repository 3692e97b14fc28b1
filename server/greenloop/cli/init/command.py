"""Shows the change to a tool's settings, and writes all of it or nothing."""

from argparse import Namespace
from pathlib import Path

from greenloop.cli.init import originals
from greenloop.cli.init.access import ask_for_access
from greenloop.cli.init.settings_files import SettingsFile
from greenloop.cli.init.targets import Target, program, target_named
from greenloop.cli.screen import Screen
from greenloop.core.access import Need
from greenloop.core.edits import Change, Patch
from greenloop.core.errors import GreenloopError
from greenloop.core.words import some
from greenloop.history.summary import bare_summary
from greenloop.session.project import Project
from greenloop.workspace.diffs import keep_line_ends, make_patch
from greenloop.workspace.text import decode, with_line_end
from greenloop.workspace.walk import is_executable
from greenloop.workspace.write import measured, write_patch

MOST_BYTES = 2**20


async def init(project: Project, arguments: Namespace, screen: Screen) -> int:
    target = target_named(arguments.target, project.root, arguments.remove)
    patch = make_patch(_change(target.folder, each, arguments.remove) for each in target.files)
    if not patch.changes:
        state = "is not" if arguments.remove else "is already"
        words = f"greenloop {state} set up for {arguments.target}. Nothing was changed."
    elif arguments.dry_run:
        words = "Nothing was written. Without --dry-run, that change is made."
    else:
        _write(target, patch, arguments.remove)
        words = f"Changed {some(patch.paths)}."
        if not arguments.remove:
            words += (
                f" {target.next_step} To take it out: greenloop init {arguments.target} --remove"
            )
        if not arguments.remove and program() != "greenloop":
            words += "\ngreenloop is not on your PATH, so its whole path is in there."
    needs: tuple[Need, ...] = ()
    if not (arguments.remove or arguments.dry_run or arguments.target == "github"):
        unmet, needs = await ask_for_access(project, screen)
        words = f"{words}\n{unmet}".rstrip()
    summary = bare_summary("init", "passed", words) | {"diff": patch.diff, "files": patch.paths}
    screen.diff_and_words(summary | {"needs": [each.model_dump() for each in needs]})
    return 0


def _write(target: Target, patch: Patch, removes: bool) -> None:
    if not removes:
        for change in measured(target.folder, patch).changes:
            originals.remember(target.folder, change)
    write_patch(target.folder, patch)
    if removes:
        for path in patch.paths:
            originals.forget(target.folder, path)


def _change(folder: Path, file: SettingsFile, removes: bool) -> Change:
    real = (folder / file.path).resolve()
    try:
        if not real.is_relative_to(folder):
            raise ValueError("it is a link out of the project")
        if real.exists() and real.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 20} MB")
        path = real.relative_to(folder).as_posix()
        before = real.read_bytes() if real.exists() else None
        added = originals.recall(folder, path) if removes else None
        after = _without_ours(file, before, added) if removes else _with_ours(file, before)
    except (OSError, ValueError, RecursionError) as error:
        raise GreenloopError(
            f"{file.path} cannot be edited: {error}. Nothing was changed. See to that file by hand."
        ) from None
    executable = real.exists() and is_executable(real.stat())
    return Change(
        path=path,
        before=before,
        after=after,
        was_executable=executable,
        executable=executable,
        folders=added.folders if added else None,
    )


def _with_ours(file: SettingsFile, data: bytes | None) -> bytes | None:
    return _rewritten(file, data, file.with_ours(_text(file, data)))


def _without_ours(file: SettingsFile, data: bytes | None, added: Change | None) -> bytes | None:
    """`added` is the change that put ours there, unless that was made on another machine."""
    if added and data == added.after:
        # What is still there of ours is older than that change, as when it only added one hook.
        return _without_ours(file, added.before, None)
    text = _text(file, data)
    if added and added.before is not None:
        return _rewritten(file, data, originals.as_it_was(file, text, _text(file, added.before)))
    rest, of_a_new_file = file.without_ours(text), file.without_ours(file.with_ours(""))
    if rest != text and "".join(rest.split()) == "".join(of_a_new_file.split()):
        return None
    return _rewritten(file, data, rest)


def _text(file: SettingsFile, data: bytes | None) -> str:
    return with_line_end(decode(data or b"", file.path).text)


def _rewritten(file: SettingsFile, data: bytes | None, text: str) -> bytes | None:
    if text == _text(file, data):
        return data
    old = decode(data or b"", file.path)
    return old.encode(keep_line_ends(old.text, text), file.path)
