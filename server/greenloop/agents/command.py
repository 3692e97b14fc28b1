"""The external executor: any agent that edits a directory. Its diff is proven like any other."""

import os
import re
from collections.abc import Awaitable, Callable

from greenloop.agents.context import briefing
from greenloop.agents.external import enclosed
from greenloop.agents.forms import BLOCKED
from greenloop.config import Command, Settings
from greenloop.core.attempt import asking_for_files
from greenloop.core.edits import latest
from greenloop.core.errors import GreenloopError, Malformed, Unavailable
from greenloop.core.execution import Blocker, ExecutorOutput
from greenloop.core.feedback import AgentBrief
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

    async def execute(self, brief: AgentBrief, workbench: AgentWorkbench) -> ExecutorOutput:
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
            raise Malformed(f"{self.name} was stopped, as it printed over {_MOST_BYTES >> 20} MB")
        if done.status is None:
            raise Malformed(f"{self.name} timed out after {self._command.timeout:g} s")
        if done.status != 0:
            complaint = clip(workbench.redact(done.complaint).rpartition("\n")[2], 1000)
            if workshop.is_confined:
                settings_to_see = f"executors.{self.name}.allow_paths and allow_env"
                complaint += f" (It ran confined. See {settings_to_see}.)"
            raise Malformed(f"{self.name} exited with {done.status}: {complaint}")
        if not new and (blocked := BLOCKED.search(said)):
            blocker = Blocker(reason=blocked[1])
            return ExecutorOutput(success=False, edits=edits, blockers=(blocker,))
        last_line = said.strip().rpartition("\n")[2]
        summary = clip(said.strip() if task.kind == "research" else last_line, 6000)
        finished = ExecutorOutput(success=True, output=summary, edits=edits)
        return asking_for_files(finished, brief.state, workbench)

    async def _run(self, prompt: str, task: Task, workshop: Workshop) -> process.Finished:
        own, file = self._command, workshop.temporary / "prompt.md"
        file.write_text(prompt, "utf-8")
        files = [f"./{p}" if p.startswith("-") else p for p in task.files if "*" not in p]
        values, arguments = {"{prompt}": prompt, "{prompt_file}": str(file)}, []
        for each in own.command:
            filled = re.sub(r"\{prompt(_file)?\}", lambda match: values[match[0]], each)
            arguments += files if each == "{files}" else [filled]
        command, env = enclosed(self.name, own, arguments, workshop)
        stdin = b"" if any("{prompt" in each for each in own.command) else prompt.encode()
        folder = workshop.folder
        return await process.run(command, folder, env, stdin, own.timeout, 20_000, _MOST_BYTES)
