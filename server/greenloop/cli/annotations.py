"""What GitHub Actions shows: findings on a pull request's lines, and the job's summary."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from greenloop.core.findings import Finding, consents_in
from greenloop.core.words import clip, plain, printable
from greenloop.session.terminal_wording import consent_line

_MOST_IN_A_SUMMARY = 100


class Annotations:
    def __init__(self, workspace: Path) -> None:
        """GitHub wants paths from the top of the repository, which may lie above the workspace."""
        here = workspace.resolve()
        top = Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
        self._folder = here.relative_to(top) if here.is_relative_to(top) else Path()

    def lines(self, findings: Sequence[Finding], summary: Mapping[str, object]) -> Iterator[str]:
        for finding in findings:
            name = finding.code if finding.kind == "diagnostic" else finding.id
            facts: dict[str, object] = {"title": f"{finding.source} {name}".strip()}
            if finding.path:
                facts |= {"file": (self._folder / finding.path).as_posix(), "line": finding.line}
                facts |= {"col": finding.column} if finding.column else {}
            yield _command("notice" if finding.old else "error", facts, clip(finding.message, 2000))
        outcome = summary["outcome"]
        if outcome not in ("passed", "verified") and all(finding.old for finding in findings):
            level = "warning" if outcome == "unproven" else "error"
            yield _command(level, {"title": f"greenloop: {outcome}"}, str(summary["summary"]))


def write_job_summary(
    summary: Mapping[str, object], findings: Sequence[Finding], proof: Sequence[str]
) -> None:
    file = os.environ.get("GITHUB_STEP_SUMMARY")
    if not file:
        return
    new = [str(each) for each in findings if not each.old and not each.consent]
    new += map(consent_line, consents_in(findings))
    if len(new) > _MOST_IN_A_SUMMARY:
        new[_MOST_IN_A_SUMMARY:] = [f"… and {len(new) - _MOST_IN_A_SUMMARY:,} more."]
    items = "\n".join(f"- {plain(clip(line, 2000))}" for line in (*new, *proof))
    verdict = plain(clip(str(summary["summary"]), 4000))
    try:
        with open(file, "a", encoding="utf-8") as page:
            page.write(f"## greenloop: {summary['outcome']}\n\n{verdict}\n\n{items}\n")
    except OSError as error:  # The verdict and the exit status matter more.
        print(f"The job's summary was not written: {error}.", file=sys.stderr)


def defused(text: str) -> str:
    """A test's words, such that the runner cannot take any of them for a command."""
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1\\:", text).replace("##[", "##\\[")


def _command(level: str, facts: Mapping[str, object], message: str) -> str:
    def escaped(text: object, special: str) -> str:
        return re.sub(f"[{special}]", lambda m: f"%{ord(m[0]):02X}", printable(str(text)))

    in_message, in_facts = "%\r\n", "%\r\n:,"
    listed = ",".join(f"{name}={escaped(value, in_facts)}" for name, value in facts.items())
    return f"::{level} {listed}::{escaped(message, in_message)}"
