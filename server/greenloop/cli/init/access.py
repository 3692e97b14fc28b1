"""Asks for what the tests need while the user is at hand, since no agent can grant it later."""

import sys

from greenloop.cli.screen import Screen
from greenloop.core.access import HOW_TO_GRANT, Need, grants_for, needs_in, question_about
from greenloop.core.words import printable
from greenloop.grants import Grants, change_grants
from greenloop.session.doctor import denials_of_a_trial
from greenloop.session.project import Project


async def ask_for_access(project: Project, screen: Screen) -> tuple[str, tuple[Need, ...]]:
    """What is left to say, and the needs that are left. A grant may bring the next one to light."""
    asked = set[Need]()
    screen.note("Trying the tests, to see whether they need any access.")
    while needs := needs_in(denials := await denials_of_a_trial(project)):
        question, advice = question_about(denials), map(HOW_TO_GRANT.__getitem__, grants_for(needs))
        may_ask = sys.stdin.isatty() and grants_for(needs) and not asked.issuperset(needs)
        if may_ask:
            prompt = printable(f"{question} Allow that here? [y/N] ")
            print(prompt, end="", file=sys.stderr, flush=True)
        if not may_ask or sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return " ".join([question, "Until then nothing can be proven.", *advice]), needs
        change_grants(project.root, Grants.that_meet(needs))
        asked.update(needs)
    return "", ()
