"""Reads what commands report: `file:line:col` lines, JUnit XML and SARIF."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from greenloop.checkers.checker import Report, Workdir
from greenloop.core.findings import Finding

_LINE = re.compile(
    r"\s*(?P<path>(?:[A-Za-z]:)?[^:\n]{1,1000}?)"
    r"(?::(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?(?::(?P<last>\d{1,9}):(?P<end>\d{1,9}))?:?"
    r"|\((?P<row>\d{1,9}),(?P<at>\d{1,9})\):)\s+(?P<message>\S.*)"
)
_SEVERITY = re.compile(r"(?P<level>error|warning|note|info|hint)(?:\[(?P<code>[\w-]+)\])?:?\s+")
_CODE = re.compile(r"^(?P<before>[A-Z]{1,4}\d{3,5}):?\s+|\s+\[(?P<after>[\w./-]+)\]$")
_PLACE = re.compile(r"([^\s:()\"']+):(\d{1,9})\b")


def read_lines(text: str, workdir: Workdir, encoding: str = "utf-32") -> Report:
    """A line that names no file of the workspace is chatter. So are notes and hints."""
    findings = []
    for match in filter(None, map(_LINE.fullmatch, re.split(r"\r?\n", text))):
        path, message, code = workdir.path(match["path"]), match["message"].rstrip(), ""
        if severity := _SEVERITY.match(message):
            message, code = message[severity.end() :], severity["code"] or ""
        if path is None or (severity and severity["level"] not in ("error", "warning")):
            continue
        if not code and (named := _CODE.search(message)):
            code = named["before"] or named["after"]
            message = message[: named.start()] + message[named.end() :]
        line, units = int(match["line"] or match["row"]), match["column"] or match["at"]
        column = workdir.column(path, line, int(units) - 1, encoding) if units else None
        last = int(match["last"] or 0)
        end = (last, workdir.column(path, last, int(match["end"]), encoding)) if last else None
        findings.append(workdir.diagnostic(path, line, column, code, message, end))
    return Report(tuple(findings))


def read_junit(data: bytes, workdir: Workdir) -> Report:
    failed: dict[str, Finding] = {}
    passed = set()
    seen: Counter[str] = Counter()
    for case in ElementTree.fromstring(data).iter("testcase"):
        group, name = case.get("classname", ""), case.get("name", "")
        path = workdir.path(case.get("file") or group) or ""
        test = f"{path if workdir.path(group) else group or path or workdir.name}::{name}"
        seen[test] += 1
        if seen[test] > 1:  # One that fails must not hide a namesake.
            test += f" (number {seen[test]})"
        trouble = next((each for each in case if each.tag in ("failure", "error")), None)
        if trouble is None:
            passed |= {test} if case.find("skipped") is None else set()
            continue
        message, text = trouble.get("message", ""), (trouble.text or "").strip()
        places = [(p, line) for p, line in places_in(text, workdir) if p == path or not path]
        path, line = places[0] if places else (path, 1)
        words = text if message in text else f"{message}\n{text}"
        # A file that could not be loaded is reported as one test that is named after it.
        whole = bool(path) and workdir.path(name) == path
        failed[test] = workdir.failure(test, path, line, words, "collection" if whole else "test")
    loaded = all(each.kind == "test" for each in failed.values())
    return Report(tuple(failed.values()), frozenset(passed - failed.keys()), loaded)


def places_in(text: str, workdir: Workdir, folder: str = "") -> Iterator[tuple[str, int]]:
    for name, line in _PLACE.findall(text[:20_000]):
        if path := workdir.path(folder + name):
            yield path, int(line)


def read_sarif(data: bytes, workdir: Workdir) -> Report:
    findings, complete = [], True
    for run in json.loads(data)["runs"]:
        invocations = run.get("invocations", ())
        complete &= all(each.get("executionSuccessful", True) for each in invocations)
        units = "utf-32" if run.get("columnKind") == "unicodeCodePoints" else "utf-16"
        for result in run.get("results") or ():
            counts = result.get("level") not in ("note", "none")
            if counts and result.get("kind", "fail") == "fail" and not result.get("suppressions"):
                findings.append(_result(result, run, workdir, units))
    if not complete:
        return workdir.crash("Its report says that it did not run successfully.", findings)
    return Report(tuple(findings))


def _result(result: dict[str, Any], run: dict[str, Any], workdir: Workdir, units: str) -> Finding:
    place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
    file, region = place.get("artifactLocation", {}), place.get("region", {})
    if "uri" not in file and "index" in file:
        file = run["artifacts"][file["index"]]["location"]
    path = workdir.path_of_uri(file.get("uri", "")) or ""
    line, at = region.get("startLine", 1), region.get("startColumn")
    column = workdir.column(path, line, at - 1, units) if at else None
    message = result["message"].get("text") or result["message"].get("id", "")
    return workdir.diagnostic(path, line, column, result.get("ruleId") or "", message)
