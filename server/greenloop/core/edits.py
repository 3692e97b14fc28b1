"""Edits as executors hand them in, and patches as we keep them."""

from greenloop.core.value import Value


class Edit(Value):
    """The whole new content of one file; `None` removes it."""

    path: str
    content: bytes | None
    executable: bool | None = None  # None keeps the mode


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
        return tuple(
            Edit(path=change.path, content=change.after, executable=change.executable)
            for change in self.changes
        )
