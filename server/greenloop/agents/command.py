"""The external executor: any agent that edits a directory. Its diff is proven like any other."""

import os
import re
import tempfile
from pathlib import Path

from greenloop.agents import context
from greenloop.agents.context import render
from greenloop.config import Command, Settings
from greenloop.core.errors import GreenloopError, Unavailable
from greenloop.core.execution import Blocker, Brief, ExecutorOutput
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.words import clip
from greenloop.workspace import process
from greenloop.workspace.git import without_git_variables

_AIDER = f"""aider --yes-always --no-git --no-auto-lint --no-suggest-shell-commands --no-detect-urls
    --no-check-update --no-show-release-notes --no-show-model-warnings --no-analytics --no-pretty
    --no-fancy-input --chat-history-file={os.devnull} --input-history-file={os.devnull}
    --message-file={{prompt_file}} -- {{files}}"""
PRESETS = {"aider": Command(command=tuple(_AIDER.split()))}
# aider takes its endpoint, and commands to run, from such files; a workspace may set neither.
_AGENTS_OWN = ".aider"
_BLOCKED = re.compile(r"^\W*BLOCKED:\W*(\S.*)", re.MULTILINE)


class CommandExecutor:
    def __init__(self, name: str, command: Command, settings: Settings) -> None:
        self.name, self._command, self._settings = name, command, settings

    async def execute(self, brief: Brief, workbench: AgentWorkbench) -> ExecutorOutput:
        task, settings = brief.task, self._settings
        tokens = settings.context_tokens
        chosen = context.choose(workbench, brief.baseline, task, brief.goal, settings, tokens)
        prompt = workbench.redact(render("command", brief=brief, context=chosen))
        root = await workbench.directory()
        for settings_file in root.glob(f"{_AGENTS_OWN}*"):
            if not settings_file.is_dir():
                settings_file.unlink()
        env = without_git_variables({**os.environ, **self._command.env, "PWD": str(root)})
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "prompt.md")
            file.write_text(prompt, "utf-8")
            named = [path for path in task.files if "*" not in path]
            command = self._arguments(prompt, file, named)
            piped = not any("{prompt" in argument for argument in self._command.command)
            try:
                stdin, timeout = prompt.encode() if piped else b"", self._command.timeout
                done = await process.run(command, root, env, stdin, timeout, keep=20_000)
            except GreenloopError as error:
                raise Unavailable(f"The executor {self.name} cannot be used. {error}") from None
        edits = [e for e in await workbench.collect_edits() if not e.path.startswith(_AGENTS_OWN)]
        said = workbench.redact(done.out.decode("utf-8", "replace").replace(f"{root}{os.sep}", ""))
        if done.status is None:
            late = f"{self.name} timed out after {self._command.timeout:g} s"
            return ExecutorOutput(success=False, output=late)
        if done.status != 0:
            complaint = clip(workbench.redact(done.complaint).rpartition("\n")[2], 1000)
            output = f"{self.name} exited with {done.status}: {complaint}"
            return ExecutorOutput(success=False, output=output)
        if not edits and (blocked := _BLOCKED.search(said)):
            return ExecutorOutput(success=False, blockers=(Blocker(reason=blocked[1]),))
        # It cannot ask before it edits, so an edit outside the task is taken as the request.
        outside = [edit.path for edit in edits if not task.may_edit(edit.path)]
        if outside and task.kind != "research" and not workbench.objections(edits):
            reason = f"{self.name} edited files outside the task."
            blocker = Blocker(reason=reason, files=tuple(outside))
            return ExecutorOutput(success=False, blockers=(blocker,))
        last_line = said.strip().rpartition("\n")[2]
        summary = clip(said.strip() if task.kind == "research" else last_line, 6000)
        return ExecutorOutput(success=True, output=summary, edits=tuple(edits))

    def _arguments(self, prompt: str, file: Path, files: list[str]) -> list[str]:
        values = {"{prompt}": prompt, "{prompt_file}": str(file)}
        arguments = []
        for argument in self._command.command:
            if argument == "{files}":
                arguments += [f"./{path}" if path.startswith("-") else path for path in files]
            else:
                arguments.append(re.sub(r"\{prompt(_file)?\}", lambda m: values[m[0]], argument))
        return arguments
