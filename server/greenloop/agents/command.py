"""The external executor: any agent that edits a directory. Its diff is proven like any other."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from greenloop.agents import context
from greenloop.agents.context import render
from greenloop.agents.enclosure import enclosed
from greenloop.config import Command, Settings
from greenloop.core.errors import GreenloopError, Unavailable
from greenloop.core.execution import Blocker, Brief, ExecutorOutput
from greenloop.core.plan import Task
from greenloop.core.protocols import AgentWorkbench
from greenloop.core.words import clip
from greenloop.runner.confinement import confinement
from greenloop.workspace import process
from greenloop.workspace.git import without_git_variables

_AIDER = f"""aider --yes-always --no-git --no-auto-lint --no-suggest-shell-commands --no-detect-urls
    --no-check-update --no-show-release-notes --no-show-model-warnings --no-analytics --no-pretty
    --no-fancy-input --chat-history-file={os.devnull} --input-history-file={os.devnull}
    --message-file={{prompt_file}} -- {{files}}"""
PRESETS = {"aider": Command(command=tuple(_AIDER.split()))}
# aider takes its endpoint, and commands to run, from such files; a workspace may set neither.
_AGENTS_OWN = ".aider"
_MOST_BYTES = 50 * 2**20
_BLOCKED = re.compile(r"^\W*BLOCKED:\W*(\S.*)", re.MULTILINE)


class CommandExecutor:
    def __init__(self, name: str, command: Command, settings: Settings) -> None:
        self.name, self._command, self._settings = name, command, settings

    async def execute(self, brief: Brief, workbench: AgentWorkbench) -> ExecutorOutput:
        task, settings = brief.task, self._settings
        tokens = settings.context_tokens
        drafted, kept = workbench.with_draft(), clip(workbench.diff(workbench.draft), tokens)
        chosen = context.choose(drafted, brief.baseline, task, brief.goal, settings, tokens)
        prompt = workbench.redact(render("command", brief=brief, context=chosen, kept=kept))
        root = await drafted.directory()
        for settings_file in root.glob(f"{_AGENTS_OWN}*"):
            if not settings_file.is_dir():
                settings_file.unlink()
        try:
            done = await self._run(prompt, task, root, workbench.secret_files())
        except GreenloopError as error:
            raise Unavailable(f"The executor {self.name} cannot be used. {error}") from None
        finally:  # Its edits so far outlive a limit or a cancellation.
            new = [e for e in await drafted.collect_edits() if not e.path.startswith(_AGENTS_OWN)]
            workbench.draft = edits = tuple({e.path: e for e in (*workbench.draft, *new)}.values())
        said = workbench.redact(done.out.decode("utf-8", "replace").replace(f"{root}{os.sep}", ""))
        if done.printed > _MOST_BYTES:
            flood = f"{self.name} was stopped, because it printed over {_MOST_BYTES // 2**20} MB"
            return ExecutorOutput(success=False, output=flood)
        if done.status is None:
            late = f"{self.name} timed out after {self._command.timeout:g} s"
            return ExecutorOutput(success=False, output=late)
        if done.status != 0:
            complaint = clip(workbench.redact(done.complaint).rpartition("\n")[2], 1000)
            output = f"{self.name} exited with {done.status}: {complaint}"
            if self._is_confined:
                output += (
                    f" (It ran confined. See executors.{self.name}.allow_paths and allow_env.)"
                )
            return ExecutorOutput(success=False, output=output)
        if not new and (blocked := _BLOCKED.search(said)):
            return ExecutorOutput(
                success=False, edits=edits, blockers=(Blocker(reason=blocked[1]),)
            )
        # It cannot ask before it edits, so an edit outside the task is taken as the request.
        outside = [edit.path for edit in edits if not task.may_edit(edit.path)]
        if outside and task.kind != "research" and not workbench.objections(edits):
            reason = f"{self.name} edited files outside the task."
            blocker = Blocker(reason=reason, files=tuple(outside))
            return ExecutorOutput(success=False, edits=edits, blockers=(blocker,))
        last_line = said.strip().rpartition("\n")[2]
        summary = clip(said.strip() if task.kind == "research" else last_line, 6000)
        return ExecutorOutput(success=True, output=summary, edits=edits)

    @property
    def _is_confined(self) -> bool:
        return self._settings.confine and self._command.confine and confinement().available

    async def _run(
        self, prompt: str, task: Task, root: Path, hidden: list[Path]
    ) -> process.Finished:
        own = self._command
        env = without_git_variables({**os.environ, **own.env, "PWD": str(root)})
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "prompt.md").resolve()
            file.write_text(prompt, "utf-8")
            command = self._arguments(
                prompt, file, [path for path in task.files if "*" not in path]
            )
            if self._is_confined:
                # Within the wrapper, a missing program would look like one that has failed.
                name = str(root / command[0]) if os.sep in command[0] else command[0]
                if not (program := shutil.which(name, path=env.get("PATH"))):
                    raise GreenloopError(f"Could not start {command[0]}. Check its path.")
                command = [program, *command[1:]]
                command, env = enclosed(self.name, own, command, env, root, file.parent, hidden)
            stdin = b"" if any("{prompt" in each for each in own.command) else prompt.encode()
            return await process.run(command, root, env, stdin, own.timeout, 20_000, _MOST_BYTES)

    def _arguments(self, prompt: str, file: Path, files: list[str]) -> list[str]:
        values = {"{prompt}": prompt, "{prompt_file}": str(file)}
        arguments = []
        for argument in self._command.command:
            if argument == "{files}":
                arguments += [f"./{path}" if path.startswith("-") else path for path in files]
            else:
                arguments.append(re.sub(r"\{prompt(_file)?\}", lambda m: values[m[0]], argument))
        return arguments
