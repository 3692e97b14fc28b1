"""Hands a patch to the editor as one versioned edit, and confirms from the text that it took."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any, NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.words import some
from greenloop.lsp.folder import Folder
from greenloop.workspace import text as texts
from greenloop.workspace.diffs import common_ends, hunks
from greenloop.workspace.text import BOM, decode, read_text, split_lines, with_line_end
from greenloop.workspace.write import confirm_unchanged, set_modes_and_folders, write_patch

CONFIRM_SECONDS = 3
_Operation = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


class Delivered(NamedTuple):
    unsaved: list[str]  # paths that the editor now holds and the disk may not
    were_clean: list[str]  # those of them that had no unsaved typing before


def text_edits(old: str, new: str, encoding: str) -> list[types.TextEdit]:
    """The smallest edits from the editor's text to ours, in the editor's own line ends."""
    end, before = texts.usual_line_end(old or new), split_lines(old)
    old, new = with_line_end(old), with_line_end(new)
    # Neovim keeps the last line end apart from its lines, and would add a blank line for ours.
    # So no edit brings one, unless its range passes the line's end, which LSP allows.
    if new and not old:
        whole = types.Range(types.Position(0, 0), types.Position(0, 1))
        return [types.TextEdit(whole, with_line_end(new, end))]
    if old.endswith("\n") and new.endswith("\n"):
        old, new = old[:-1], new[:-1]
    plain, after = split_lines(old), split_lines(new)
    edits = []
    for hunk in hunks(plain, after):
        was = "".join(plain[hunk.start : hunk.end])
        now = "".join(after[hunk.new_start : hunk.new_end])
        head, tail = common_ends(was, now)
        start = _position(before, hunk.start, was[:head], encoding)
        stop = _position(before, hunk.start, was[: len(was) - tail], encoding)
        text = with_line_end(now[head : len(now) - tail], end)
        edits.append(types.TextEdit(types.Range(start, stop), text))
    return edits


def _position(lines: list[str], first: int, passed: str, encoding: str) -> types.Position:
    line, column = first + passed.count("\n"), len(passed.rpartition("\n")[2])
    text = texts.bare("".join(lines[line : line + 1]))
    return types.Position(line, texts.to_units(text, column, encoding))


def _shows(text: str, data: bytes | None, path: str) -> bool:
    return texts.is_shown_as(read_text(data, path), text)


def _goes_through_the_editor(folder: Folder, change: Change) -> bool:
    """Otherwise it is written to disk, which is exact, but is no step of the editor's own undo."""
    client, document = folder.client, folder.document(change.path)
    sides = [side for side in (change.before, change.after) if side is not None]
    if change.before == change.after or (len(sides) == 1 and not client.file_operations):
        return False
    if any(decode(side, change.path).has_raw_bytes for side in sides):  # LSP cannot carry those.
        return False
    if document is None:
        # Most editors show us Python files alone. An edit would land blindly in any other's buffer.
        is_seen = change.path.endswith(".py") or client.syncs_all_files
        if not (is_seen and client.applies_edits):
            return False
    elif not _shows(document.text, change.before, change.path):
        # Either the editor has yet to reload the file, or the user has just typed.
        return change.path in folder.state.unsaved and change.before is not None
    elif change.path in folder.state.unsaved:
        return True
    return _editor_gives_its_bytes(change, is_open=document is not None)


def _editor_gives_its_bytes(change: Change, is_open: bool) -> bool:
    """An edit carries text alone. The editor chooses the encoding and the line ends."""
    if change.after is None:
        return True
    old, new = (decode(side or b"", change.path) for side in (change.before, change.after))
    ends = texts.line_ends(old.text) | texts.line_ends(new.text)
    if old.encoding != new.encoding or texts.is_binary(change.after):
        return False
    if change.before is None:
        is_ended = new.text.endswith("\n") or not new.text
        return change.mode is None and ends <= {"\n"} and is_ended
    if len(ends) > 1 or (ends == {"\r\n"} and "\n" not in old.text) or ends == {"\r"}:
        return False
    if is_open:  # It has read the file rightly. Some editors keep a last line end, come what may.
        return new.text.endswith("\n") == (old.text.endswith("\n") or not old.text)
    return old.encoding.startswith("utf-8") and old.text[-1:] == new.text[-1:] == "\n"


async def deliver(folder: Folder, patch: Patch) -> Delivered:
    root = folder.project.root
    through_editor = [each for each in patch.changes if _goes_through_the_editor(folder, each)]
    direct = [each for each in patch.changes if each not in through_editor]

    # Versions alone do not protect the user: compare the text, and send with no `await` between.
    operations, clean = [], []
    for change in patch.changes:
        document, file = folder.document(change.path), root / change.path
        if document is None or change in direct:
            confirm_unchanged(root, change)
        elif not _shows(document.text, change.before, change.path):
            encoding = decode(change.before or b"", change.path).encoding
            raise Conflict(
                f"{change.path} is not as it was proven: it has just changed, or the editor "
                f"does not read it as {encoding}. Nothing was applied."
            )
        if change in through_editor:
            operations += _operations(folder, change)
            is_saved = not file.exists() or file.read_bytes() == change.before
            if change.after is not None and is_saved:
                clean.append(change.path)
    write_patch(root, Patch(changes=tuple(direct)))
    try:
        if operations:
            await _send_and_confirm(folder, operations, through_editor)
    except (GreenloopError, asyncio.CancelledError):
        write_patch(root, Patch(changes=tuple(change.reverse() for change in direct)))
        raise
    set_modes_and_folders(root, through_editor)
    beneath = [c.path for c in direct if c.before != c.after and folder.document(c.path)]
    if beneath and not folder.client.saves_clean_files:  # VS Code reloads by itself.
        folder.client.tell(f"Changed on disk: {some(beneath)}. Reload it if your editor does not.")
    return Delivered([change.path for change in through_editor if change.after is not None], clean)


def _operations(folder: Folder, change: Change) -> list[_Operation]:
    uri, document = folder.uri_of(change.path), folder.document(change.path)
    if change.after is None:
        return [types.DeleteFile(uri=uri)]
    old, new = read_text(change.before, change.path), read_text(change.after, change.path)
    if document:
        # The editor may show a BOM or a last line end that the file does not have.
        if document.text.endswith("\n") and old and not (old.endswith("\n") or new.endswith("\n")):
            new += "\n"
        if document.text.startswith(BOM):
            new = BOM + new
        old = document.text
    version = document.version if document else None
    identifier = types.OptionalVersionedTextDocumentIdentifier(uri, version)
    edit = types.TextDocumentEdit(
        identifier, text_edits(old, new, folder.client.documents.encoding)
    )
    if change.before is None and not new:
        return [types.CreateFile(uri=uri)]
    return [types.CreateFile(uri=uri), edit] if change.before is None and not document else [edit]


async def _send(folder: Folder, operations: list[_Operation]) -> None:
    client = folder.client
    if not client.applies_edits:
        message = "This editor takes no edits. Save your files, close them, and apply it again."
        raise GreenloopError(message)
    edit = types.WorkspaceEdit(document_changes=operations)
    if not client.versioned_edits:
        edits = [each for each in operations if isinstance(each, types.TextDocumentEdit)]
        changes: Any = {each.text_document.uri: each.edits for each in edits}
        edit = types.WorkspaceEdit(changes=changes)
    try:
        params = types.ApplyWorkspaceEditParams(edit, "greenloop")
        answer = await client.server.workspace_apply_edit_async(params)
    except JsonRpcException as error:
        raise Conflict(f"The editor refused the edit: {error}. Apply it again.") from None
    if not answer.applied:
        reason = answer.failure_reason or "the text has changed"
        raise Conflict(f"The editor refused the edit: {reason}. Apply it again.")


async def _send_and_confirm(
    folder: Folder, operations: list[_Operation], changes: list[Change]
) -> None:
    watched = [c for c in changes if c.after is not None and folder.document(c.path)]
    by_file = {folder.project.root / change.path: change for change in watched}
    documents, taken = folder.client.documents, set[str]()

    def observer(file: Path, text: str) -> None:  # the user may type straight after the edit
        if file in by_file and _shows(text, by_file[file].after, by_file[file].path):
            taken.add(by_file[file].path)

    def all_taken() -> bool:
        return all(c.path in taken or _has_arrived(folder, c) for c in watched)

    with documents.observed(observer):
        await _send(folder, operations)
        confirmed = await documents.until(all_taken, CONFIRM_SECONDS)
    if confirmed:
        # A file that was closed is now open somewhere in the editor, or already written.
        closed = [c for c in changes if c not in watched and c.after]
        await documents.until(lambda: all(_has_arrived(folder, each) for each in closed), 1)
        return
    missed = [change.path for change in watched if change.path not in taken]
    intact = [change.reverse() for change in watched if _has_arrived(folder, change)]
    with contextlib.suppress(GreenloopError):
        if intact:  # half of a patch was never proven
            await _send(folder, [op for change in intact for op in _operations(folder, change)])
    raise Conflict(
        f"The editor said that it applied the edit, but {some(missed)} does not hold the proven "
        "text. Look at it, undo if need be, and apply again."
    )


def _has_arrived(folder: Folder, change: Change) -> bool:
    document, file = folder.document(change.path), folder.project.root / change.path
    if document:
        return _shows(document.text, change.after, change.path)
    return file.is_file() and file.read_bytes() == change.after
