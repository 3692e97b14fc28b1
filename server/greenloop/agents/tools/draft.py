"""The files as a model sees them. Its edits stay in memory, and scope is enforced here."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from greenloop.agents.context import read_file
from greenloop.core.conversation import Span
from greenloop.core.edits import Edit
from greenloop.core.errors import Refused
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.trial import Trial
from greenloop.core.value import Value
from greenloop.core.words import some
from greenloop.workspace.text import is_binary, legible, read_text


class Draft:
    """Without a task, nothing may be edited."""

    def __init__(
        self, workbench: AgentWorkbench, task: Task | None, say: Callable[[str], None]
    ) -> None:
        self.workbench, self._task, self.say = workbench, task, say
        self._edits = {edit.path: edit for edit in workbench.draft}
        self.spans_read: list[Span] = []

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(self._edits.values())

    @property
    def trial(self) -> Trial:
        return self.workbench.trial(self.edits)

    def paths(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix("./").replace("**/", "*").rstrip("/.") or "*"
        present = {*self.workbench.files(), *self._edits}
        present -= {edit.path for edit in self.edits if edit.content is None}
        return sorted(p for p in present if fnmatchcase(p, pattern) or p.startswith(pattern + "/"))

    def read(self, path: str) -> bytes | None:
        return self._edits[path].content if path in self._edits else self.workbench.read(path)

    def existing(self, path: str) -> bytes:
        data = self.read(path)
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
        if path not in self._edits:
            return read_file(self.workbench, path) or ""
        data = self.read(path) or b""
        return "" if is_binary(data) else legible(read_text(data, path))

    def is_executable(self, path: str) -> bool:
        mode = self._edits[path].executable if path in self._edits else None
        return self.workbench.is_executable(path) if mode is None else mode

    def may_edit(self, path: str) -> bool:
        return self._task is not None and self._task.may_edit(path)

    def editable(self, path: str) -> str:
        real = self.workbench.resolve(path)
        is_generated = real in self._edits  # A command may write where the task did not foresee.
        if not (self.may_edit(real) or self.may_edit(path) or is_generated):
            message = f"{path} is outside this task. If it must change, answer BLOCKED and name it."
            raise Refused(message)
        return real

    def write(self, contents: dict[str, bytes]) -> str:
        modes = {path: self.is_executable(path) for path in contents}
        return self.keep(Edit(path=p, content=contents[p], executable=modes[p]) for p in contents)

    def keep(self, edits: Iterable[Edit]) -> str:
        new = {edit.path: edit for edit in edits}
        answer = self._become(self._edits | new)
        self.say(f"Edited {some(list(new))}")
        return answer

    def discard(self, paths: Sequence[str]) -> str:
        if untouched := [path for path in paths if path not in self._edits]:
            raise Refused(f"You have no edits to {some(untouched)}.")
        answer = self._become({p: edit for p, edit in self._edits.items() if p not in paths})
        self.say(f"Took back the edits to {some(paths)}")
        return answer

    def _become(self, edits: dict[str, Edit]) -> str:
        """Nothing changes if the edits do not fit together, which looking for objections shows."""
        objections = self.workbench.objections(tuple(edits.values()))
        self._edits = edits
        self.workbench.draft = self.edits
        advice = "Take that back, unless the goal calls for it."
        return "\n".join(
            ["Done.", *(f"{f.path}:{f.line}: {f.message} {advice}" for f in objections)]
        )


class Tool(Value):
    """A tool's docstring is what the model is told, and its fields are its arguments."""

    @abstractmethod
    async def run(self, draft: Draft) -> str: ...


def listed(rows: Sequence[str], most: int) -> str:
    rest = [f"[… {len(rows) - most:,} more are cut …]"] if len(rows) > most else []
    return "\n".join([*rows[:most], *rest])
