"""Answers the terminal's `check --quick`."""

from collections.abc import Callable
from pathlib import Path

from greenloop.checking.verdict import as_less_than_whole
from greenloop.core.findings import TESTS
from greenloop.history.summary import Json, check_summary
from greenloop.session.for_agents.agent_session import AgentSessions, reporting_progress
from greenloop.session.root import find_root
from greenloop.session.terminal_wording import ADVICE, described


async def check_quickly(
    sessions: AgentSessions, folder: str, python: str, tell: Callable[[str], None]
) -> Json:
    """A typed command may reach all that pytest would. So there is no answer if it may need to."""
    async with sessions.of(find_root(Path(folder)), python) as agents:
        project, checks = agents.session.project, await agents.checks()
        agents.proofs.make_way()
        async with reporting_progress(checks.session.state, tell), checks.turn:
            check_id, result = await checks.check(await project.snapshot())
            has_crashed = any(each.id == TESTS for each in result.findings)
            if result.needs or has_crashed or result.outcome not in ("passed", "failed"):
                await checks.session.make_way()
                return {}
        result = as_less_than_whole(result)
        summary, lines = check_summary(result, check_id, ADVICE), described(result.findings, True)
        return {"summary": summary, "lines": lines, "warnings": project.warnings}
