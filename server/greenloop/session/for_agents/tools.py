"""Answers the calls of an agent's MCP tools, as JSON and as text, with no secret in either."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value
from greenloop.core.words import count
from greenloop.history.summary import Json, bare_summary, check_summary, map_strings, run_summary
from greenloop.session.for_agents.agent_session import AgentSession, AgentSessions, telling
from greenloop.session.for_agents.briefing import ADVICE, check_briefing, fitted, run_briefing
from greenloop.session.for_agents.notes import latest_trail_of
from greenloop.session.for_agents.questions import HOOK_LEAD_SECONDS, Asker, Questions, new_asker
from greenloop.session.project import Project
from greenloop.session.root import find_root, root_among
from greenloop.workspace.repository import find_repository, in_the_main_tree
from greenloop.workspace.secrets import HiddenFiles


class ToolCall(Value):
    tool: str  # With none, the server has just started.
    arguments: dict[str, Any]
    asker: Asker | None
    folder: str  # The server's.
    python: str
    agent: int  # The process that has started the server.


class ToolAnswer(Value):
    summary: Json
    text: str
    asker: Asker


async def answer_a_call(
    sessions: AgentSessions, call: ToolCall, tell: Callable[[str], None]
) -> ToolAnswer:
    root = _root_for(call)
    async with sessions.of(root, call.python) as agents:
        asker = call.asker or await new_asker(agents.session.project)
        if not call.tool:
            return ToolAnswer(summary={}, text="", asker=asker)
        agents.proofs.make_way()
        project, checks = agents.session.project, await agents.checks()
        is_a_run = call.tool in ("verify", "fix")
        state = (agents.session if is_a_run else checks.session).state
        # A proof has sandboxes of its own, and must not keep the hook from the warm process.
        is_apart = call.tool == "verify" and not agents.session.reaches_outside
        async with telling(state, tell), agents.cores if is_apart else checks.turn:
            questions = Questions(agents.session, checks, await project.snapshot())
            return await _as_shown(agents, await _answer(questions, project, call, asker))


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


async def _answer(
    questions: Questions, project: Project, call: ToolCall, asker: Asker
) -> ToolAnswer:
    given = call.arguments
    if call.tool == "check":
        check_id, result = await questions.check(given["exitfirst"])
        first = asker.first_found.get(str(project.root))
        summary, text = (
            check_summary(result, check_id, ADVICE),
            check_briefing(result, {*(first or ())}),
        )
        if first is None and result.total:
            ids = {str(project.root): tuple(finding.id for finding in result.findings)}
            asker = asker.model_copy(update={"first_found": asker.first_found | ids})
    elif call.tool == "verify":
        run = await questions.verify(asker, given["against"])
        summary, text = run_summary(run, ADVICE), run_briefing(run)
    elif call.tool == "fix":
        run = await questions.fix(given["test"])
        summary, text = run_summary(run, ADVICE), run_briefing(run, with_diff=True)
    elif call.tool == "explain":
        explanation = await questions.explain(asker, given["test"])
        explanation = explanation.without(HiddenFiles(project.tree, explanation.snapshot))
        summary, text = explanation.as_json(), str(explanation)
    elif call.tool == "inspect":
        watched = await questions.inspect(given["test"], given["at"], given["expression"])
        text, found = (
            fitted([str(watched)]),
            {"values": list(watched.values), "times": watched.times},
        )
        summary = bare_summary("inspect", "answered", text.partition("\n")[0]) | found
    elif call.tool == "compare":
        compared, against = await questions.compare(asker, given["calls"])
        differing = sum(each.old != each.new for each in compared)
        words = (
            f"Against {against}, {differing} of {count(len(compared), 'call')} gave another result."
        )
        summary = bare_summary("compare", "answered", words) | {"results": [*map(asdict, compared)]}
        text = fitted([words, *map(str, compared)])
    else:
        reach = await questions.tests_for(given["target"])
        summary, text = reach.as_json(), str(reach)
    return ToolAnswer(summary=summary, text=text, asker=asker)


async def _as_shown(agents: AgentSession, answer: ToolAnswer) -> ToolAnswer:
    """Failures come masked, but diffs, lines of source and the results of calls do not."""
    project = agents.session.project
    mask = agents.mask_for(await project.snapshot(changed=()))
    about = {key: answer.summary[key] for key in ("kind", "run_id", "outcome")}
    text, repository = mask(answer.text), find_repository(project.root)
    if repository and any(repository.common_dir.glob("worktrees/*")):
        text += f"\nThis is about {project.root}. For another work tree, give its `folder`."
    return answer.model_copy(
        update={"summary": map_strings(mask, answer.summary) | about, "text": text}
    )
