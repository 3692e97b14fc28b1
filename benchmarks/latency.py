"""How soon hover and code actions are answered: at rest, and while a run and a suite are going.

python benchmarks/latency.py [--samples N]

The project is more-itertools, with one comparison broken and part of its suite selected. The
requests are about a failing test's line in its largest test file, in which a character is typed or
removed before every fifth pair.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import sdists
from wire import Json, Wire

MOST_AT_REST_MS, MOST_UNDER_LOAD_MS = 20, 50
PACKAGE = "more-itertools", "10.8.0"
SLIP = "if len(chunk) != n:", "if len(chunk) == n:"
# A suite of a few seconds, so that whole runs, with every kind of step, fit in the measurement.
SETTINGS = {"pytest_args": ["-k", "Chunk or Peek or Window or Split"], "repair_on_save": False}
PAUSE = 0.02  # between pairs of requests: a key held down
Times = dict[str, list[float]]


class Typist:
    def __init__(self, wire: Wire, file: Path, line: int) -> None:
        self._wire, self._version = wire, 1
        self._document, text = {"uri": file.as_uri()}, file.read_text("utf-8")
        self._at, self._end = {"line": line, "character": 8}, text.count("\n")
        item = {**self._document, "languageId": "python", "version": 1, "text": text}
        wire.notify("textDocument/didOpen", {"textDocument": item})

    def type(self) -> None:
        self._version += 1
        erases = self._version % 2
        ends = {"start": 0, "end": erases}
        where = {name: {"line": self._end, "character": n} for name, n in ends.items()}
        change = {"range": where, "text": "" if erases else "#"}
        document = {**self._document, "version": self._version}
        self._wire.notify(
            "textDocument/didChange", {"textDocument": document, "contentChanges": [change]}
        )

    def ask(self) -> dict[str, float]:
        requests: dict[str, Json] = {
            "codeAction": {
                "range": {"start": self._at, "end": self._at},
                "context": {"diagnostics": []},
            },
            "hover": {"position": self._at},
        }
        taken = {}
        for name, params in requests.items():
            start = time.perf_counter()
            answer = self._wire.request(
                f"textDocument/{name}", {"textDocument": self._document, **params}
            )
            taken[name] = (time.perf_counter() - start) * 1000
            if not answer:
                raise SystemExit(f"{name} had nothing to say, so its time would mean nothing.")
        return taken


def measure(typist: Typist, samples: int, before_each: Callable[[], None]) -> Times:
    times: Times = {"codeAction": [], "hover": []}
    for number in range(samples):
        before_each()
        if number % 5 == 0:
            typist.type()
        for name, taken in typist.ask().items():
            times[name].append(taken)
        time.sleep(PAUSE)
    return times


def keep_busy(wire: Wire) -> Callable[[], None]:
    """Starts another run, or another whole suite, whenever one has ended."""
    going: dict[str, str] = {}

    def top_up() -> None:
        ended = {each["run_id"]: each for each in wire.heard["greenloop/verdict"]}
        for name, given in (("fix", {"executor": "builtin"}), ("check", {"all": True})):
            if name in going and ended.get(going[name], {}).get("outcome") == "error":
                raise SystemExit(ended[going[name]]["summary"])
            if name not in going or going[name] in ended:
                going[name] = wire.command(name, **given)

    return top_up


def report(title: str, times: Times, most: int) -> bool:
    worst = 0.0
    for name, each in times.items():
        p99 = statistics.quantiles(each, n=100, method="inclusive")[98]
        worst = max(worst, p99)
        print(
            f"{title}, {name}, {len(each)} requests: median {statistics.median(each):.1f} ms, "
            f"p99 {p99:.1f} ms (under {most}), slowest {max(each):.1f} ms"
        )
    return worst < most


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    samples = parser.parse_args().samples
    python = sdists.environment("latency", ["pytest"])
    with tempfile.TemporaryDirectory() as scratch:
        root = sdists.unpack(*PACKAGE, Path(scratch, "project").resolve())
        source, tests = root / "more_itertools" / "more.py", root / "tests" / "test_more.py"
        source.write_text(source.read_text("utf-8").replace(*SLIP, 1), "utf-8")
        env = {**os.environ, "GREENLOOP_HOME": str(Path(scratch, "home"))}
        with Wire([sys.executable, "-m", "greenloop", "serve"], env) as wire:
            wire.initialize(root, settings={"python": str(python), **SETTINGS})
            wire.notify("initialized", {})
            wire.command("check")
            wire.until(lambda: wire.status.get("warm") or wire.status.get("state") == "error")
            verdict = wire.heard["greenloop/verdict"][-1]
            if not verdict["findings"]:
                raise SystemExit(f"No test fails: {verdict['summary']}")
            typist = Typist(wire, tests, verdict["findings"][0]["line"] - 1)
            at_rest = measure(typist, max(samples // 4, 2), lambda: None)
            under_load = measure(typist, samples, keep_busy(wire))
            steps = {each["type"] for each in wire.heard["greenloop/event"]}
    print(f"the run's steps meanwhile: {', '.join(sorted(steps))}")
    met = [
        report("at rest", at_rest, MOST_AT_REST_MS),
        report("under load", under_load, MOST_UNDER_LOAD_MS),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
