"""Turns pytest's reports into messages. Under pytest-xdist this runs in the controller."""

from __future__ import annotations

from typing import Any

import pytest

from greenloop_probe import channel
from greenloop_probe.catalogue import Names
from greenloop_probe.denials import send_denial
from greenloop_probe.failures import MAX_FULL_TEXT, clip, end_of, note_a_part, subtest_named
from greenloop_probe.job import send_done
from greenloop_probe.redirect import FOUND_IN_CWD, leaks


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self._names = Names(config.rootpath)
        self._parts: dict[str, dict[str, bool]] = {}
        self._running: dict[str, dict[str, Any]] = {}
        self._leaks: set[str] = set()
        self.is_spread = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        send_denial(self._names(report.nodeid), getattr(report, "greenloop_needs", ()))
        if report.failed:
            channel.send("uncollectable", test=self._names(report.nodeid), failure=_failure(report))
        elif report.skipped:
            path = self._names(report.nodeid)
            channel.send("skipped_file", path=path, reason=_why_skipped(report))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self.is_spread:
            self.is_spread = True
            tests = [self._names(each) for each in ids]
            channel.send("collected", tests=tests)
            channel.send("chosen", tests=tests)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        self._leaks.update(output.get("greenloop_leaks", ()))
        FOUND_IN_CWD.update(output.get("greenloop_found_in_cwd", ()))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        channel.send("start", test=(test := self._names(nodeid)))
        self._running.pop(test, None)  # An interrupted test may run again in this process.
        self._parts.pop(test, None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = self._names(report.nodeid)
        result = self._running.setdefault(test, {"status": "skipped", "seconds": 0.0})
        subtest = hasattr(report, "context")
        send_denial("", getattr(report, "greenloop_imports_need", ()))
        send_denial(test, getattr(report, "greenloop_needs", ()))
        if not subtest:
            result["seconds"] += report.duration
        if report.when == "setup":
            result["setup"] = report.duration  # The recorder, if there is one, knows better.
        if subtest or report.when == "teardown":
            self._note_part(test, report)
        if report.skipped and not subtest:
            result["note"] = _why_skipped(report)
        if report.failed and result["status"] != "failed":
            result["status"] = "failed"
            channel.send("failure", test=test, failure=_failure(report))
        elif report.when == "call" and report.passed and result["status"] != "failed":
            result["status"] = result["status"] if subtest else "passed"
        # pytest-xdist reports a worker's crash with no phase, and no teardown follows.
        if report.when not in ("setup", "call"):
            extra = vars(report).pop("greenloop_record", {})
            result["seconds"] = max(result["seconds"] - extra.pop("paid", 0), 0)
            detail = vars(report).get("greenloop_detail")
            parts = self._parts.pop(test, {})
            extra["parts"] = parts if result["status"] == "failed" else {}
            if detail == "output" and result["status"] == "passed":
                result["note"] = _printed(report)
            if detail == "full" and result["status"] != "failed":
                result["printed"] = _printed_in_full(report)
            channel.send("result", test=test, **{**self._running.pop(test), **extra})

    def _note_part(self, test: str, report: Any) -> None:
        """One id stands for all of a test's subtests, and for its teardown."""
        name = "its teardown"
        if hasattr(report, "context"):
            name = subtest_named(report.context.msg, report.context.kwargs)
        note_a_part(self._parts.setdefault(test, {}), name, not report.failed)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        channel.send("stopping", waits=False)
        # pytest would parse the file of every frame, for a report that nobody reads.
        excinfo.traceback = excinfo.traceback[-1:]

    def pytest_internalerror(self, excrepr: object) -> None:
        channel.send("uncollectable", test="", failure={"message": clip(str(excrepr))})

    def finish(self, status: int) -> None:
        send_done(status, self._leaks.union(leaks()))


def _failure(report: pytest.TestReport | pytest.CollectReport) -> dict[str, Any]:
    failure = dict(getattr(report, "greenloop_failure", {}))
    failure.setdefault("message", clip(report.longreprtext) if "message" not in failure else "")
    when = getattr(report, "when", "")
    if when in ("setup", "teardown"):
        failure["message"] = f"In {when}: {failure['message']}"
        failure["is_in_setup"] = when == "setup"
    if "traceback" in failure:
        failure["printed"] = _printed_in_full(report)
    return {**failure, "output": _printed(report)}


def _printed_in_full(report: pytest.TestReport | pytest.CollectReport) -> str:
    sections = (f"--- {title} ---\n{text.rstrip()}\n" for title, text in report.sections)
    return clip("".join(sections), MAX_FULL_TEXT)


def _printed(report: pytest.TestReport | pytest.CollectReport) -> str:
    texts = [text for title, text in report.sections if title.startswith("Captured")]
    return clip("\n".join(map(end_of, texts)))


def _why_skipped(report: pytest.TestReport | pytest.CollectReport) -> str:
    if hasattr(report, "wasxfail"):
        return f"Expected to fail: {report.wasxfail}"[:300]
    why = report.longrepr  # For a skip, that is a file, a line and the reason.
    return str(why[-1] if isinstance(why, (tuple, list)) else why)[:300]
