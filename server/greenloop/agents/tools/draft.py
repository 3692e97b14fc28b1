"""The files as a model sees them. Its edits stay in memory, and scope is enforced here."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from greenloop.agents.context import read_file
from greenloop.core.conversation import Span
from greenloop.core.edits import Edit, latest
from greenloop.core.errors import Refused
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.trial import Trial
from greenloop.core.value import Value
from greenloop.core.words import some
from greenloop.workspace.text import is_binary


class Draft:
    """Without a task, nothing may be edited."""

    def __init__(
        self, workbench: AgentWorkbench, task: Task | None, say: Callable[[str], None]
    ) -> None:
        self.workbench, self._task, self.say = workbench, task, say
        self.spans_read: list[Span] = []

    @functools.cached_property
    def files(self) -> AgentWorkbench:
        """The files with the model's edits in them."""
        return self.workbench.with_draft()

    @property
    def trial(self) -> Trial:
        return self.workbench.trial(self.workbench.draft)

    @property
    def edited(self) -> list[str]:
        return [edit.path for edit in self.workbench.draft]

    def paths(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix("./").replace("**/", "*").rstrip("/.") or "*"
        present = self.files.files()
        return [p for p in present if fnmatchcase(p, pattern) or p.startswith(pattern + "/")]

    def existing(self, path: str) -> bytes:
        data = self.files.read(path)
        if data is None:
            raise Refused(f"{path} does not exist. Use list_files to see what does.")
        return data

    def textual(self, path: str) -> bytes:
        data = self.existing(path)
        if is_binary(data):
            raise Refused(f"{path} is a binary file.")
        return data

    def text(self, path: str) -> str:
        """For searching. It is empty if the file has no text to show."""
        return read_file(self.files, path) or ""

    def may_edit(self, path: str) -> bool:
        return self._task is not None and self._task.may_edit(path)

    def editable(self, path: str) -> str:
        real = self.workbench.resolve(path)
        is_generated = real in self.edited  # A command may write where the task did not foresee.
        if not (self.may_edit(real) or self.may_edit(path) or is_generated):
            message = f"{path} is outside this task. If it must change, answer BLOCKED and name it."
            raise Refused(message)
        return real

    def write(self, contents: dict[str, bytes]) -> str:
        mode = self.files.is_executable
        return self.keep([Edit(path=p, content=contents[p], executable=mode(p)) for p in contents])

    def keep(self, edits: Sequence[Edit]) -> str:
        news = f"Edited {some([edit.path for edit in edits])}"
        return self._become(latest([*self.workbench.draft, *edits]), news)

    def discard(self, paths: Sequence[str]) -> str:
        if untouched := [path for path in paths if path not in self.edited]:
            raise Refused(f"You have no edits to {some(untouched)}.")
        rest = tuple(edit for edit in self.workbench.draft if edit.path not in paths)
        return self._become(rest, f"Took back the edits to {some(paths)}")

    def _become(self, edits: tuple[Edit, ...], news: str) -> str:
        """Nothing changes if the edits do not fit together, which looking for objections shows."""
        objections = self.workbench.objections(edits)
        self.workbench.draft = edits
        self.files = self.workbench.with_draft()
        self.say(news)
        advice = "Take that back, unless the goal calls for it."
        rows = (f"{each.path}:{each.line}: {each.message} {advice}" for each in objections)
        return "\n".join(["Done.", *rows])


class Tool(Value):
    """A tool's docstring is what the model is told, and its fields are its arguments."""

    @abstractmethod
    async def run(self, draft: Draft) -> str: ...


def listed(rows: Sequence[str], most: int) -> str:
    rest = [f"[… {len(rows) - most:,} more are cut …]"] if len(rows) > most else []
    return "\n".join([*rows[:most], *rest])
