"""Answers the calls of an agent's MCP tools, as JSON and as text, with no secret in either."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value
from greenloop.history.summary import Json, map_strings
from greenloop.session.for_agents.agent_session import AgentSessions, reporting_progress
from greenloop.session.for_agents.notes import latest_trail_of
from greenloop.session.for_agents.questions import HOOK_LEAD_SECONDS, Asker, Questions, new_asker
from greenloop.session.root import find_root, root_among
from greenloop.workspace.repository import find_repository, in_the_main_tree


class ToolCall(Value):
    # A method of `Questions`. With none, the server has just started.
    tool: Literal["", "check", "verify", "fix", "explain", "tests_for", "inspect", "compare"]
    arguments: dict[str, Any]
    asker: Asker | None
    folder: str  # The server's.
    python: str
    agent: int  # The process that has started the server.


async def answer_a_call(
    sessions: AgentSessions, call: ToolCall, tell: Callable[[str], None]
) -> Json:
    async with sessions.of(_root_for(call), call.python) as agents:
        session, project = agents.session, agents.session.project
        asker = call.asker or await new_asker(project)
        if not call.tool:
            return {"asker": asker.model_dump()}
        agents.proofs.make_way()
        checks = await agents.checks()
        state = (session if call.tool in ("verify", "fix") else checks.session).state
        # A proof has sandboxes of its own, and must not keep the hook from the warm process.
        is_apart = call.tool == "verify" and not session.reaches_outside
        async with reporting_progress(state, tell), agents.cores if is_apart else checks.turn:
            questions = Questions(session, checks, await project.snapshot(), asker)
            given = {name: each for name, each in call.arguments.items() if name != "folder"}
            summary, text = await getattr(questions, call.tool)(**given)
            # Failures come masked, but diffs, lines of source and the results of calls do not.
            mask = agents.mask_for(await project.snapshot(changed=()))
        about = {key: summary[key] for key in ("kind", "run_id", "outcome")}
        summary, text = map_strings(mask, summary) | about, mask(text)
        repository = find_repository(project.root)
        if repository and any(repository.common_dir.glob("worktrees/*")):
            text += f"\nThis is about {project.root}. For another work tree, give its `folder`."
        return {"summary": summary, "text": text, "asker": questions.asker.model_dump()}


def _root_for(call: ToolCall) -> Path:
    """It follows the agent to another work tree, but never out of the repository."""
    root, named = find_root(Path(call.folder)), call.arguments.get("folder")
    since = call.asker.started - HOOK_LEAD_SECONDS if call.asker else float("inf")
    trail = None if named else latest_trail_of(call.agent, since)
    wanted = root / named if named else Path(trail.roots[-1]) if trail and trail.roots else root
    found = root_among(wanted, [root])
    if wanted.is_dir() and (in_the_main_tree(found) or found) == (in_the_main_tree(root) or root):
        return found
    if named:
        raise GreenloopError(f"{named} is not in {root}, or in another work tree of it.")
    return root
