"""Shows the change to a tool's settings, and writes all of it or nothing."""

import os
from argparse import Namespace
from pathlib import Path

from greenloop.cli.init.settings_files import SettingsFile
from greenloop.cli.init.targets import program, target_named
from greenloop.cli.screen import Screen
from greenloop.core.edits import Change
from greenloop.core.errors import GreenloopError
from greenloop.core.words import some
from greenloop.history.summary import bare_summary
from greenloop.workspace.diffs import keep_line_ends, make_patch
from greenloop.workspace.text import decode, with_line_end
from greenloop.workspace.write import write_patch

MOST_BYTES = 2**20


def init(root: Path, arguments: Namespace, screen: Screen) -> int:
    target = target_named(arguments.target, root)
    patch = make_patch(_change(target.folder, each, arguments.remove) for each in target.files)
    if not patch.changes:
        state = "is not" if arguments.remove else "is already"
        words = f"greenloop {state} set up for {arguments.target}. Nothing was changed."
    elif arguments.dry_run:
        words = "Nothing was written. Without --dry-run, that change is made."
    else:
        write_patch(target.folder, patch)
        words = f"Changed {some(patch.paths)}."
        if not arguments.remove:
            words += (
                f" {target.next_step} To take it out: greenloop init {arguments.target} --remove"
            )
        if not arguments.remove and program() != "greenloop":
            words += "\ngreenloop is not on your PATH, so its whole path is in there."
    summary = bare_summary("init", "passed", words) | {"diff": patch.diff, "files": patch.paths}
    screen.diff_and_words(summary)
    return 0


def _change(folder: Path, file: SettingsFile, removes: bool) -> Change:
    real = (folder / file.path).resolve()
    try:
        if not real.is_relative_to(folder):
            raise ValueError("it is a link out of the project")
        if real.exists() and real.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 20} MB")
        before = real.read_bytes() if real.exists() else None
        old = decode(before or b"", file.path)
        text = with_line_end(old.text)
        new = file.without_ours(text) if removes else file.with_ours(text)
    except (OSError, ValueError, RecursionError) as error:
        raise GreenloopError(
            f"{file.path} cannot be edited: {error}. Nothing was changed. See to that file by hand."
        ) from None
    after = before
    if new != text:
        after = old.encode(keep_line_ends(old.text, new), file.path) if new else None
    is_executable = os.name != "nt" and os.access(real, os.X_OK)
    path = real.relative_to(folder).as_posix()
    return Change(
        path=path,
        before=before,
        after=after,
        was_executable=is_executable,
        executable=is_executable,
    )
