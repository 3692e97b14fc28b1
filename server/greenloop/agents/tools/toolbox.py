"""Offers a model its tools, and answers each call with text of a bounded size."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from greenloop.agents.speaker import Question
from greenloop.agents.tools import editing, reading, running
from greenloop.agents.tools.draft import Draft, Tool
from greenloop.core import events
from greenloop.core.errors import Refused
from greenloop.core.value import explain
from greenloop.core.words import CHARS_PER_TOKEN, clip
from greenloop.workspace.text import legible

_FOR_ALL: dict[str, type[Tool]] = {
    "list_files": reading.ListFiles,
    "search": reading.Search,
    "read_file": reading.ReadFile,
    "find_name": reading.FindName,
    "list_packages": reading.ListPackages,
    "run_python": running.RunPython,
    "run_tests": running.RunTests,
    "tests_for_line": running.TestsForLine,
    "inspect": running.Inspect,
}
_FOR_EDITORS: dict[str, type[Tool]] = {
    "edit_files": editing.EditFiles,
    "replace_all": editing.ReplaceAll,
    "write_file": editing.WriteFile,
    "move_block": editing.MoveBlock,
    "move_file": editing.MoveFile,
    "remove_file": editing.RemoveFile,
    "discard_edits": editing.DiscardEdits,
    "run_command": running.RunCommand,
    "run_checkers": running.RunCheckers,
    "compare_behaviour": running.CompareBehaviour,
}
_JUDGES = ("reviewer", "proposer", "reflector")
_FOR_JUDGES = ("search", "read_file", "find_name", "run_python", "run_tests")


class Toolbox:
    def __init__(self, question: Question[Any], tokens: int, emit: events.Emit) -> None:
        workbench = question.workbench

        def say(message: str) -> None:
            emit(events.Progress(message=workbench.redact(message)))

        self._draft, self.redact = Draft(workbench, question.task, say), workbench.redact
        self.read, self._room = self._draft.spans_read, tokens * CHARS_PER_TOKEN // 2
        self._tools = _FOR_ALL | (_FOR_EDITORS if question.edits else {})
        if question.role in _JUDGES:
            self._tools = {name: _FOR_ALL[name] for name in _FOR_JUDGES}
        if question.edits or workbench.done.changes:
            self._tools["compare"] = running.Compare

    def definitions(self, schema_of: Callable[[type[Tool]], Any]) -> list[dict[str, object]]:
        found: list[dict[str, object]] = []
        for name, tool in self._tools.items():
            schema = schema_of(tool)
            description = " ".join(schema.pop("description").split())
            found.append(
                {"name": name, "description": description, "input_schema": schema, "strict": True}
            )
        return found

    async def call(self, call_id: str, name: str, arguments: object) -> dict[str, Any]:
        try:
            if name not in self._tools:
                raise Refused(f"There is no tool {name}. You have: {', '.join(self._tools)}.")
            text, failed = await self._tools[name].model_validate(arguments).run(self._draft), False
        except ValidationError as error:
            text, failed = f"Invalid arguments for {name}: {explain(error)}", True
        except Refused as refusal:
            text, failed = str(refusal), True
        content = clip(self.redact(legible(text)), self._room) or "(nothing)"
        result = {"type": "tool_result", "tool_use_id": call_id}
        return result | {"content": content, "is_error": failed}
