"""Works out the change to a tool's settings, and writes all of it or nothing."""

from pathlib import Path

from greenloop.cli.init import originals
from greenloop.cli.init.settings_files import SettingsFile
from greenloop.cli.init.targets import program, target_named
from greenloop.core.edits import Change, Patch
from greenloop.core.errors import GreenloopError
from greenloop.core.words import some
from greenloop.workspace.diffs import keep_line_ends, make_patch
from greenloop.workspace.text import decode, with_line_end
from greenloop.workspace.walk import is_executable
from greenloop.workspace.write import measured, write_patch

MOST_BYTES = 2**20


def edit_settings(name: str, root: Path, removes: bool, is_a_dry_run: bool) -> tuple[Patch, str]:
    """Returns the change, and what to tell the user."""
    folder, files, next_step = target_named(name, root, removes)
    patch = make_patch(_change(folder, file, removes) for file in files)
    if not patch.changes:
        state = "is not" if removes else "is already"
        return patch, f"greenloop {state} set up for {name}. Nothing was changed."
    if is_a_dry_run:
        return patch, "Nothing was written. Without --dry-run, that change is made."
    words = f"Changed {some(patch.paths)}."
    if removes:
        write_patch(folder, patch)
        for path in patch.paths:
            originals.forget(folder, path)
        return patch, words
    for change in measured(folder, patch).changes:
        originals.remember(folder, change)
    write_patch(folder, patch)
    words += f" {next_step} To take it out: greenloop init {name} --remove"
    if program() != "greenloop":
        words += "\ngreenloop is not on your PATH, so its whole path is in there."
    return patch, words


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
        if removes:
            after = _without_ours(file, before, added)
        else:
            after = _rewritten(file, before, file.with_ours(_text(file, before)))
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
