"""Offers a model its tools, and answers each call with text of a bounded size."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from greenloop.agents.claude.tools import editing, reading, running
from greenloop.agents.claude.tools.draft import Draft, Tool
from greenloop.core.errors import Refused
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench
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
    "move_file": editing.MoveFile,
    "remove_file": editing.RemoveFile,
    "discard_edits": editing.DiscardEdits,
    "run_checkers": running.RunCheckers,
    "compare_behaviour": running.CompareBehaviour,
}


class Toolbox:
    """Without a task that edits, it can change nothing."""

    def __init__(
        self, workbench: AgentWorkbench, task: Task | None, tokens: int, say: Callable[[str], None]
    ) -> None:
        self._draft, self.redact = Draft(workbench, task, say), workbench.redact
        self._room = tokens * CHARS_PER_TOKEN // 2
        edits = task is not None and task.kind != "research"
        self._tools = _FOR_ALL | (_FOR_EDITORS if edits else {})
        if edits or workbench.done.changes:
            self._tools["compare"] = running.Compare

    def definitions(self, schema: Callable[[type[Tool]], object]) -> list[dict[str, object]]:
        return [
            {
                "name": name,
                "description": inspect.getdoc(tool),
                "input_schema": schema(tool),
                "strict": True,
            }
            for name, tool in self._tools.items()
        ]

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
