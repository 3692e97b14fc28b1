"""Hands a patch to the editor as one versioned edit, and confirms from the text that it took."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.words import some
from greenloop.lsp.documents import Documents
from greenloop.lsp.folder import Folder
from greenloop.workspace import text as texts
from greenloop.workspace.diffs import common_ends, hunks
from greenloop.workspace.text import BOM, Text, decode, read_text, split_lines, with_line_end
from greenloop.workspace.write import confirm_unchanged, write_patch

CONFIRM_SECONDS = 3
_Operation = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


@dataclass(frozen=True)
class Delivered:
    unsaved: list[str]  # paths that the editor now holds and the disk may not
    were_clean: list[str]  # those of them that had no unsaved typing before


def text_edits(old: str, new: str, encoding: str) -> list[types.TextEdit]:
    """The smallest edits from the editor's text to ours, in the editor's own line ends."""
    end, before = texts.usual_line_end(old or new), split_lines(old)
    plain, after = split_lines(with_line_end(old)), split_lines(with_line_end(new))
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
    return types.Position(
        line, texts.to_units(texts.bare("".join(lines[line : line + 1])), column, encoding)
    )


def _shows(text: str, data: bytes | None, path: str) -> bool:
    return texts.is_shown_as(read_text(data, path), text)


def _decoded_sides(change: Change) -> list[Text]:
    return [decode(side, change.path) for side in (change.before, change.after) if side]


def _editor_keeps_its_bytes(change: Change) -> bool:
    """An editor that opens a file by itself may misread its encoding, or even out line ends."""
    if any(texts.is_binary(side or b"") for side in (change.before, change.after)):
        return False
    sides = _decoded_sides(change)
    return all(s.encoding.startswith("utf-8") and len(texts.line_ends(s.text)) < 2 for s in sides)


def _goes_through_the_editor(folder: Folder, change: Change) -> bool:
    """Otherwise it is written to disk."""
    if any(side.has_raw_bytes for side in _decoded_sides(change)):  # LSP cannot carry those.
        return False
    client, creates_or_removes = folder.client, change.before is None or change.after is None
    if folder.locations.document(change.path) and not creates_or_removes:
        return True
    sets_mode = change.after is not None and change.executable != change.was_executable
    if sets_mode or _may_be_open_unseen(folder, change) or not _editor_keeps_its_bytes(change):
        return False
    return client.applies_edits and (client.file_operations or not creates_or_removes)


def _may_be_open_unseen(folder: Folder, change: Change) -> bool:
    """Most editors show us Python files alone. An edit would land blindly in any other's buffer."""
    unseen = not change.path.endswith(".py") and not folder.client.syncs_all_files
    return unseen and change.before is not None


async def deliver(folder: Folder, documents: Documents, patch: Patch) -> Delivered:
    root, locations = folder.project.root, folder.locations
    through_editor = [each for each in patch.changes if _goes_through_the_editor(folder, each)]
    direct = [each for each in patch.changes if each not in through_editor]

    # Versions alone do not protect the user: compare the text, and send with no `await` between.
    operations, clean = [], []
    for change in patch.changes:
        document, file = locations.document(change.path), root / change.path
        if document is None or change in direct:
            confirm_unchanged(root, change)
        elif not _shows(document.text, change.before, change.path):
            encoding = decode(change.before or b"", change.path).encoding
            raise Conflict(
                f"{change.path} is not as it was proven: it has just changed, or the editor "
                f"does not read it as {encoding}. Nothing was applied."
            )
        if change in through_editor:
            operations += _operations(folder, change, documents.encoding)
            is_saved = not file.exists() or file.read_bytes() == change.before
            if change.after is not None and is_saved:
                clean.append(change.path)
    on_disk = Patch(changes=tuple(direct))
    write_patch(root, on_disk)
    try:
        if operations:
            await _send_and_confirm(folder, documents, operations, through_editor)
    except (GreenloopError, asyncio.CancelledError):
        write_patch(root, Patch(changes=tuple(change.reverse() for change in direct)))
        raise
    return Delivered([change.path for change in through_editor if change.after is not None], clean)


def _operations(folder: Folder, change: Change, encoding: str) -> list[_Operation]:
    uri, document = folder.locations.uri(change.path), folder.locations.document(change.path)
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
    edit = types.TextDocumentEdit(identifier, text_edits(old, new, encoding))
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
    folder: Folder, documents: Documents, operations: list[_Operation], changes: list[Change]
) -> None:
    watched = [c for c in changes if c.after is not None and folder.locations.document(c.path)]
    by_file = {folder.project.root / change.path: change for change in watched}
    taken: set[str] = set()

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
            undoing = [op for c in intact for op in _operations(folder, c, documents.encoding)]
            await _send(folder, undoing)
    raise Conflict(
        f"The editor said that it applied the edit, but {some(missed)} does not hold the proven "
        "text. Look at it, undo if need be, and apply again."
    )


def _has_arrived(folder: Folder, change: Change) -> bool:
    document, file = folder.locations.document(change.path), folder.project.root / change.path
    if document:
        return _shows(document.text, change.after, change.path)
    return file.is_file() and file.read_bytes() == change.after
