"""Edits as executors hand them in, and patches as we keep them."""

from collections.abc import Iterable

from pydantic import ValidationInfo, field_validator

from greenloop.core.value import Value


class Edit(Value):
    """The whole new content of one file; `None` removes it."""

    path: str
    content: bytes | None
    executable: bool | None = None  # None keeps the mode

    @field_validator("content", mode="before")
    @classmethod
    def _text_is_utf8(cls, content: object, info: ValidationInfo) -> object:
        # In the journal a string is base64; from a caller it is the text itself.
        return content.encode() if isinstance(content, str) and info.mode == "python" else content


def latest(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """The last edit to each file."""
    return tuple({edit.path: edit for edit in edits}.values())


class Change(Value):
    """One file on both sides of a patch; `None` is a file that does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    was_executable: bool = False
    executable: bool = False
    # A snapshot knows none of the rest. It is read from the disk just before the change is written.
    was_mode: int | None = None
    mode: int | None = None
    # The folders that come and go with the file, each with its mode if it has ever had one.
    folders: tuple[tuple[str, int | None], ...] | None = None

    @property
    def sets_mode(self) -> bool:
        return self.after is not None and self.executable != self.was_executable

    def reverse(self) -> "Change":
        return Change(
            path=self.path,
            before=self.after,
            after=self.before,
            was_executable=self.executable,
            executable=self.was_executable,
            was_mode=self.mode,
            mode=self.was_mode,
            folders=self.folders,
        )


class Patch(Value):
    changes: tuple[Change, ...] = ()
    diff: str = ""

    @property
    def paths(self) -> list[str]:
        return [change.path for change in self.changes]

    @property
    def edits(self) -> tuple[Edit, ...]:
        changes = self.changes
        return tuple(Edit(path=c.path, content=c.after, executable=c.executable) for c in changes)
