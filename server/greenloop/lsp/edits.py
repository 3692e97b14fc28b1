"""Hands a patch to the editor as one versioned edit, and confirms from the text that it took."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from greenloop.core.edits import Change, Patch
from greenloop.core.errors import Conflict, GreenloopError
from greenloop.core.words import some
from greenloop.lsp.documents import Documents
from greenloop.lsp.folder import Folder
from greenloop.workspace.diffs import hunks
from greenloop.workspace.text import (
    bare,
    decode,
    is_binary,
    line_ends,
    split_lines,
    to_units,
    usual_line_end,
    with_line_end,
)
from greenloop.workspace.write import confirm_unchanged, write_patch

CONFIRM_SECONDS = 3
_Operation = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


@dataclass(frozen=True)
class Delivered:
    unsaved: list[str]  # paths that the editor now holds and the disk may not
    were_clean: list[str]  # those of them that had no unsaved typing before


def text_edits(old: str, new: str, encoding: str) -> list[types.TextEdit]:
    """The smallest edits from the editor's text to ours, in the editor's own line ends."""
    end, before = usual_line_end(old or new), split_lines(old)
    plain, after = split_lines(with_line_end(old)), split_lines(with_line_end(new))
    edits = []
    for hunk in hunks(plain, after):
        was, now = (
            "".join(plain[hunk.start : hunk.end]),
            "".join(after[hunk.new_start : hunk.new_end]),
        )
        head = next(
            (n for n, (a, b) in enumerate(zip(was, now, strict=False)) if a != b),
            min(len(was), len(now)),
        )
        tail = 0
        while tail < min(len(was), len(now)) - head and was[-1 - tail] == now[-1 - tail]:
            tail += 1
        start, stop = (
            _position(before, hunk.start, was[:n], encoding) for n in (head, len(was) - tail)
        )
        edits.append(
            types.TextEdit(
                types.Range(start, stop), with_line_end(now[head : len(now) - tail], end)
            )
        )
    return edits


def _position(lines: list[str], first: int, passed: str, encoding: str) -> types.Position:
    line, column = first + passed.count("\n"), len(passed.rpartition("\n")[2])
    return types.Position(line, to_units(bare("".join(lines[line : line + 1])), column, encoding))


def _shows(text: str, data: bytes | None) -> bool:
    """Whether an editor's text is these bytes, but for what editors even out."""
    wanted = with_line_end(decode(data or b"").text)
    return with_line_end(text.removeprefix("\ufeff")) in (
        wanted,
        wanted + "\n" * (not wanted.endswith("\n")),
    )


def _editor_keeps_its_bytes(change: Change) -> bool:
    """An editor that opens a file by itself may misread its encoding, or even out line ends."""
    sides = [decode(side) for side in (change.before, change.after) if side and not is_binary(side)]
    plain = all(s.encoding == "utf-8" and len(line_ends(s.text)) < 2 for s in sides)
    return plain and not any(is_binary(side or b"") for side in (change.before, change.after))


def _may_be_open_unseen(folder: Folder, change: Change) -> bool:
    """Most editors show us Python files alone. An edit would land blindly in any other's buffer."""
    unseen = not change.path.endswith(".py") and not folder.client.syncs_all_files
    return unseen and change.before is not None


async def deliver(folder: Folder, documents: Documents, patch: Patch) -> Delivered:
    root, client, places = folder.project.root, folder.client, folder.places
    direct, through_editor = [], []
    for change in patch.changes:
        is_open = places.document(change.path) is not None
        needs_operation = change.before is None or change.after is None
        sets_mode = change.after is not None and change.executable != change.was_executable
        if is_open and not needs_operation:
            through_editor.append(change)
        elif (
            sets_mode
            or _may_be_open_unseen(folder, change)
            or not client.applies_edits
            or not _editor_keeps_its_bytes(change)
        ):
            direct.append(change)
        else:
            (direct if needs_operation and not client.file_operations else through_editor).append(
                change
            )

    # Versions alone do not protect the user: compare the text, and send with no `await` between.
    operations, clean = [], []
    for change in patch.changes:
        document, file = places.document(change.path), root / change.path
        if document is None or change in direct:
            confirm_unchanged(root, change)
        elif not _shows(document.text, change.before):
            raise Conflict(
                f"{change.path} is not as it was proven: it has just changed, or the editor "
                f"does not read it as {decode(change.before or b'').encoding}. Nothing was applied."
            )
        if change in through_editor:
            operations += _operations(folder, change, documents.encoding)
            if change.after is not None and (
                not file.exists() or file.read_bytes() == change.before
            ):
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
    uri, document = folder.places.uri(change.path), folder.places.document(change.path)
    if change.after is None:
        return [types.DeleteFile(uri=uri)]
    old, new = decode(change.before or b"").text, decode(change.after).text
    if document:
        # The editor may show a BOM or a last line end that the file does not have.
        new += "\n" * (
            document.text.endswith("\n")
            and bool(old)
            and not old.endswith("\n")
            and not new.endswith("\n")
        )
        old, new = document.text, "\ufeff" * document.text.startswith("\ufeff") + new
    identifier = types.OptionalVersionedTextDocumentIdentifier(
        uri, document.version if document else None
    )
    edit = types.TextDocumentEdit(identifier, text_edits(old, new, encoding))
    return [types.CreateFile(uri=uri), edit] if change.before is None and not document else [edit]


async def _send(folder: Folder, operations: list[_Operation]) -> None:
    client = folder.client
    if not client.applies_edits:
        raise GreenloopError(
            "This editor takes no edits. Save your files and run `greenloop apply`."
        )
    edit = types.WorkspaceEdit(document_changes=operations)
    if not client.versioned_edits:
        texts = [each for each in operations if isinstance(each, types.TextDocumentEdit)]
        edit = types.WorkspaceEdit(
            changes={
                t.text_document.uri: [e for e in t.edits if isinstance(e, types.TextEdit)]
                for t in texts
            }
        )
    try:
        answer = await client.server.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, "greenloop")
        )
    except JsonRpcException as error:
        raise Conflict(f"The editor refused the edit: {error}. Apply it again.") from None
    if not answer.applied:
        reason = answer.failure_reason or "the text has changed"
        raise Conflict(f"The editor refused the edit: {reason}. Apply it again.")


async def _send_and_confirm(
    folder: Folder, documents: Documents, operations: list[_Operation], changes: list[Change]
) -> None:
    watched = [c for c in changes if c.after is not None and folder.places.document(c.path)]
    by_file = {folder.project.root / change.path: change for change in watched}
    taken: set[str] = set()

    def witness(file: Path, text: str) -> None:  # the user may type straight after the edit
        if file in by_file and _shows(text, by_file[file].after):
            taken.add(by_file[file].path)

    def all_taken() -> bool:
        return all(c.path in taken or _has_arrived(folder, file, c) for file, c in by_file.items())

    with documents.witnessed(witness):
        await _send(folder, operations)
        confirmed = await documents.until(all_taken, CONFIRM_SECONDS)
    if confirmed:
        # A file that was closed is now open somewhere in the editor, or already written.
        root, closed = folder.project.root, [c for c in changes if c not in watched and c.after]
        await documents.until(
            lambda: all(_has_arrived(folder, root / c.path, c) for c in closed), 1
        )
        return
    missed = [change.path for change in watched if change.path not in taken]
    intact = [
        c.reverse()
        for c in watched
        if (d := folder.places.document(c.path)) and _shows(d.text, c.after)
    ]
    with contextlib.suppress(GreenloopError):
        if intact:  # half of a patch was never proven
            await _send(
                folder, [op for c in intact for op in _operations(folder, c, documents.encoding)]
            )
    raise Conflict(
        f"The editor said that it applied the edit, but {some(missed)} does not hold the proven "
        "text. Look at it, undo if need be, and apply again."
    )


def _has_arrived(folder: Folder, file: Path, change: Change) -> bool:
    document = folder.places.document(change.path)
    if document:
        return _shows(document.text, change.after)
    return file.is_file() and file.read_bytes() == change.after
