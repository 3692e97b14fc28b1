"""The external executor: any agent that edits a directory. Its diff is proven like any other."""

import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from greenloop.agents.context import briefing
from greenloop.agents.external import enclosed
from greenloop.agents.forms import BLOCKED
from greenloop.config import Command, Settings
from greenloop.core.attempt import asking_for_files
from greenloop.core.edits import latest
from greenloop.core.errors import GreenloopError, Unavailable
from greenloop.core.execution import Blocker, Brief, ExecutorOutput
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.words import clip
from greenloop.runner.workshop import Workshop
from greenloop.workspace import process

_MOST_BYTES = 50 * 2**20


class CommandExecutor:
    def __init__(
        self,
        name: str,
        command: Command,
        settings: Settings,
        open_workshop: Callable[[bool], Awaitable[Workshop]],
    ) -> None:
        self.name, self._command, self._settings = name, command, settings
        self._open_workshop = open_workshop

    async def execute(self, brief: Brief, workbench: AgentWorkbench) -> ExecutorOutput:
        task, settings = brief.task, self._settings
        prompt = briefing("command", brief, workbench, settings, settings.context_tokens)
        async with await self._open_workshop(self._command.confine) as workshop:
            await workshop.hold([*workbench.done.edits, *workbench.draft])
            try:
                done = await self._run(workbench.redact(prompt), task, workshop)
            except GreenloopError as error:
                raise Unavailable(f"The executor {self.name} cannot be used. {error}") from None
            finally:  # Its edits so far outlive a limit or a cancellation.
                new = await workshop.collect()
                workbench.draft = edits = latest([*workbench.draft, *new])
        said = done.out.decode("utf-8", "replace").replace(f"{workshop.root}{os.sep}", "")
        said = workbench.redact(said)
        if done.printed > _MOST_BYTES:
            flood = f"{self.name} was stopped, because it printed over {_MOST_BYTES // 2**20} MB"
            return ExecutorOutput(success=False, output=flood)
        if done.status is None:
            late = f"{self.name} timed out after {self._command.timeout:g} s"
            return ExecutorOutput(success=False, output=late)
        if done.status != 0:
            complaint = clip(workbench.redact(done.complaint).rpartition("\n")[2], 1000)
            output = f"{self.name} exited with {done.status}: {complaint}"
            if workshop.is_confined:
                output += (
                    f" (It ran confined. See executors.{self.name}.allow_paths and allow_env.)"
                )
            return ExecutorOutput(success=False, output=output)
        if not new and (blocked := BLOCKED.search(said)):
            return ExecutorOutput(
                success=False, edits=edits, blockers=(Blocker(reason=blocked[1]),)
            )
        last_line = said.strip().rpartition("\n")[2]
        summary = clip(said.strip() if task.kind == "research" else last_line, 6000)
        finished = ExecutorOutput(success=True, output=summary, edits=edits)
        return asking_for_files(finished, brief, workbench)

    async def _run(self, prompt: str, task: Task, workshop: Workshop) -> process.Finished:
        own, file = self._command, workshop.temporary / "prompt.md"
        file.write_text(prompt, "utf-8")
        arguments = self._arguments(prompt, file, [path for path in task.files if "*" not in path])
        command, env = enclosed(self.name, own, arguments, workshop)
        stdin = b"" if any("{prompt" in each for each in own.command) else prompt.encode()
        folder = workshop.folder
        return await process.run(command, folder, env, stdin, own.timeout, 20_000, _MOST_BYTES)

    def _arguments(self, prompt: str, file: Path, files: list[str]) -> list[str]:
        values = {"{prompt}": prompt, "{prompt_file}": str(file)}
        arguments = []
        for argument in self._command.command:
            if argument == "{files}":
                arguments += [f"./{path}" if path.startswith("-") else path for path in files]
            else:
                arguments.append(re.sub(r"\{prompt(_file)?\}", lambda m: values[m[0]], argument))
        return arguments
