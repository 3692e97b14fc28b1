"""The tools that a model may call. Edits stay in memory, and scope is enforced here."""

import asyncio
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field, ValidationError

from greenloop.agents.context import describe_finding, read_file
from greenloop.core.edits import Edit
from greenloop.core.errors import Refused
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.value import Value, explain
from greenloop.core.words import CHARS_PER_TOKEN, clip, count, some
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.replace import numbered, refuse_elision, replace_once
from greenloop.workspace.secrets import REDACTED
from greenloop.workspace.text import decode, is_binary, legible, read_text, split_lines

_MOST_LINES = 400
_MOST_MATCHES = 80


class ListFiles(Value):
    """Lists the project's files."""

    pattern: str = Field(description="A glob such as src/*.py, where * also crosses folders.")


class Search(Value):
    """Finds the lines that contain a piece of text. It is literal, not a regular expression."""

    text: str = Field(min_length=1)
    pattern: str = Field("*", description="A glob for the files to search.")


class ReadFile(Value):
    """Reads a file, with your edits in it. Each line comes behind its number and a tab."""

    path: str
    start: int = Field(1, description="The first line to show.")
    lines: int = Field(_MOST_LINES, description="How many lines, at most 400.")


class Replacement(Value):
    path: str
    old: str = Field(description="Text that occurs exactly once, without line numbers.")
    new: str


class EditFiles(Value):
    """Makes replacements, in order. If any of them is refused, none is made."""

    replacements: tuple[Replacement, ...] = Field(min_length=1)


class WriteFile(Value):
    """Creates a file with this whole content. To change a file, prefer edit_files."""

    path: str
    content: str


class RemoveFile(Value):
    """Removes a file."""

    path: str


class RunTests(Value):
    """Runs tests with your edits in place, and shows the failures with their values."""

    tests: tuple[str, ...] = Field(min_length=1, description="pytest ids, classes or files.")


_LOOKING: dict[str, type[Value]] = {
    "list_files": ListFiles,
    "search": Search,
    "read_file": ReadFile,
}
_CHANGING: dict[str, type[Value]] = {
    "edit_files": EditFiles,
    "write_file": WriteFile,
    "remove_file": RemoveFile,
    "run_tests": RunTests,
}


class Toolbox:
    """Without a task, it can only look."""

    def __init__(
        self, workbench: AgentWorkbench, task: Task | None, tokens: int, say: Callable[[str], None]
    ) -> None:
        self._workbench, self._task, self._say = workbench, task, say
        self._room = tokens * CHARS_PER_TOKEN // 2
        self._tools = _LOOKING | (_CHANGING if task and task.kind != "research" else {})
        self._draft: dict[str, bytes | None] = {}
        self.redact = workbench.redact

    @property
    def edits(self) -> tuple[Edit, ...]:
        return _as_edits(self._draft)

    def definitions(self, schema: Callable[[type[Value]], object]) -> list[dict[str, object]]:
        return [
            {
                "name": name,
                "description": tool.__doc__,
                "input_schema": schema(tool),
                "strict": True,
            }
            for name, tool in self._tools.items()
        ]

    async def call(self, call_id: str, name: str, arguments: object) -> dict[str, Any]:
        try:
            if name not in self._tools:
                raise Refused(f"There is no tool {name}. You have: {', '.join(self._tools)}.")
            text, failed = await self._run(self._tools[name].model_validate(arguments)), False
        except ValidationError as error:
            text, failed = f"Invalid arguments for {name}: {explain(error)}", True
        except Refused as refusal:
            text, failed = str(refusal), True
        content = clip(self.redact(legible(text)), self._room) or "(nothing)"
        result = {"type": "tool_result", "tool_use_id": call_id}
        return result | {"content": content, "is_error": failed}

    async def _run(self, call: Value) -> str:
        match call:
            case ListFiles():
                paths = self._paths(call.pattern)
                more = f"\n… and {len(paths) - 500} more" if len(paths) > 500 else ""
                return "\n".join(paths[:500]) + more
            case Search():
                self._say(f"Searching for {call.text}")
                return await asyncio.to_thread(self._search, call)
            case ReadFile():
                self._say(f"Reading {call.path}")
                return self._show(call)
            case EditFiles():
                draft = dict(self._draft)
                for each in call.replacements:
                    path = self._editable(each.path)
                    text = decode(self._content(path, draft), path)
                    _refuse_redacted(each.new, text.text)
                    replaced = replace_once(text.text, each.old, each.new, path)
                    draft[path] = text.encode(replaced, path)
                return self._keep(draft)
            case WriteFile():
                path = self._editable(call.path)
                old = decode(self._draft.get(path) or self._workbench.read(path) or b"", path)
                refuse_elision(old.text, call.content, path)
                _refuse_redacted(call.content, old.text)
                new = keep_line_ends(old.text, call.content) if old.text else call.content
                return self._keep({**self._draft, path: old.encode(new, path)})
            case RemoveFile():
                path = self._editable(call.path)
                self._content(path, self._draft)
                return self._keep({**self._draft, path: None})
            case _:
                assert isinstance(call, RunTests)
                self._say(f"Running {some(call.tests)}")
                failures = await self._workbench.run_tests(call.tests, self.edits)
                shown = "\n\n".join(describe_finding(finding) for finding in failures[:5])
                if not failures:
                    return "They pass."
                return f"{count(len(failures), 'failure')}.\n\n{shown}"

    def _paths(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix("./").replace("**/", "*").rstrip("/.") or "*"
        present = {*self._workbench.files(), *self._draft}
        present -= {path for path, content in self._draft.items() if content is None}
        return sorted(p for p in present if fnmatchcase(p, pattern) or p.startswith(pattern + "/"))

    def _search(self, call: Search) -> str:
        found: list[str] = []
        for path in self._paths(call.pattern):
            drafted = self._draft.get(path)
            text = read_file(self._workbench, path) if drafted is None else read_text(drafted, path)
            # Searched after redaction, or a match would give a secret away letter by letter.
            lines = split_lines(self.redact(text)) if text and call.text in text else []
            for number, line in enumerate(lines, 1):
                if call.text in line:
                    found.append(f"{path}:{number}: {line.strip()[:200]}")
            if len(found) > _MOST_MATCHES:
                return "\n".join([*found[:_MOST_MATCHES], "… and more. Narrow the search."])
        return "\n".join(found) or "No line contains that."

    def _show(self, call: ReadFile) -> str:
        path = self._workbench.resolve(call.path)
        lines = split_lines(read_text(self._content(path, self._draft), path))
        start = max(call.start, 1) - 1
        end = min(start + min(max(call.lines, 1), _MOST_LINES), len(lines))
        more = f"\n… the file has {len(lines)} lines." if end < len(lines) else ""
        return numbered(lines, start, end) + more

    def _content(self, path: str, draft: dict[str, bytes | None]) -> bytes:
        data = draft[path] if path in draft else self._workbench.read(path)
        if data is None:
            raise Refused(f"{path} does not exist. Use list_files to see what does.")
        if is_binary(data):
            raise Refused(f"{path} is a binary file.")
        return data

    def _editable(self, path: str) -> str:
        real = self._workbench.resolve(path)
        if not self._task or not (self._task.may_edit(real) or self._task.may_edit(path)):
            message = f"{path} is outside this task. If it must change, answer BLOCKED and name it."
            raise Refused(message)
        return real

    def _keep(self, draft: dict[str, bytes | None]) -> str:
        changed = [path for path in draft if draft[path] != self._draft.get(path, ...)]
        self._draft = draft
        self._say(f"Edited {some(changed)}")
        objections = self._workbench.objections(self.edits)
        advice = "That is rejected, unless the goal calls for it."
        warnings = [f"{f.path}:{f.line}: {f.message} {advice}" for f in objections]
        return "\n".join(["Done.", *warnings])


def _as_edits(draft: dict[str, bytes | None]) -> tuple[Edit, ...]:
    return tuple(Edit(path=path, content=content) for path, content in draft.items())


def _refuse_redacted(new: str, old: str) -> None:
    if REDACTED in new and REDACTED not in old:
        raise Refused(f"{REDACTED} stands for a secret that you were not shown. Edit around it.")
