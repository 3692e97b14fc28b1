"""Edits as executors hand them in, and patches as we keep them."""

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


class Change(Value):
    """One file on both sides of a patch; `None` is a file that does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    was_executable: bool = False
    executable: bool = False

    def reverse(self) -> "Change":
        return Change(
            path=self.path,
            before=self.after,
            after=self.before,
            was_executable=self.executable,
            executable=self.was_executable,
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
