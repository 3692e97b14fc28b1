"""Counts the requests and the suite runs that three small goals take, here and in the release.

The model is scripted. Each side's script takes the fewest steps that its own prompts allow, and
makes no mistake. So this measures what the loop itself costs, and says nothing of a model's skill.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The stand-in is there.

import io
import tarfile

import sdists
from support.projects import GREENLOOP
from support.standin import DONE, StandIn, call, plan

USES = 10
FILES = {
    "prices.py": "def net(cents):\n    return cents - 100\n",
    "cart.py": "from prices import net\n\n\ndef total(items):\n    return sum(map(net, items))\n",
    "test_shop.py": "import cart\nimport prices\n"
    + "".join(
        f"\n\ndef test_{n}():\n    assert prices.net({n + 100}) == {n}\n" for n in range(USES)
    )
    + "\n\ndef test_cart():\n    assert cart.total([]) == 0\n",
    # No edit affects this test, so it runs only when the whole suite does.
    "test_tally.py": "import os\n\n\ndef test_tally():\n"
    "    with open(os.environ['TALLY'], 'a') as file:\n        file.write('.')\n",
}
NEW_TEST = "test_shop.py::test_new"
Change = tuple[str, str, str]


@dataclass(frozen=True)
class Script:
    planner: list[dict]
    executor: list[dict]


def edits(*changes: Change) -> dict:
    replacements = [dict(zip(("path", "old", "new"), each, strict=True)) for each in changes]
    return call("edit_files", replacements=replacements)


def with_a_test(assertion: str, *changes: Change) -> tuple[Script, Script]:
    """The release asks for the test as a task of its own, and for tests to be run at the end."""
    test = "test_shop.py", "def test_cart", f"def test_new():\n    {assertion}\n\n\ndef test_cart"
    paths = [path for path, _, _ in changes]

    def task(kind: str, *files: str) -> dict:
        return plan(*files, done_when={"kind": kind, "items": [NEW_TEST]})["answer"]["tasks"][0]

    two = [task("test_fails", "test_shop.py"), task("tests_pass", *paths)]
    steps = [edits(test), DONE, edits(*changes), call("run_tests", tests=[NEW_TEST]), DONE]
    one = [task("red_to_green", "test_shop.py", *paths)]
    return (
        Script([{"answer": {"tasks": two}}], steps),
        Script([{"answer": {"tasks": one}}], [edits(test, *changes), DONE]),
    )


def rename() -> tuple[Script, Script]:
    anchors = [("prices.py", "def net"), ("cart.py", "import net"), ("cart.py", "map(net")]
    anchors += [("test_shop.py", f"net({n + 100})") for n in range(USES)]
    one_by_one = edits(*((path, old, old.replace("net", "net_price")) for path, old in anchors))
    at_once = call("replace_all", old="net", new="net_price", pattern="*.py", whole_word=True)
    planning = [call("search", text="net"), plan("prices.py", "cart.py", "test_shop.py")]
    checking = call("run_tests", tests=["test_shop.py"])
    return Script(planning, [one_by_one, checking, DONE]), Script(planning, [at_once, DONE])


GOALS = {
    "A one-line fix": with_a_test(
        "assert prices.net(0) == 0", ("prices.py", "cents - 100", "max(cents - 100, 0)")
    ),
    "A two-file feature": with_a_test(
        "assert cart.total([300], off=50) == 250",
        (
            "prices.py",
            "(cents):\n    return cents - 100",
            "(cents, off=100):\n    return cents - off",
        ),
        (
            "cart.py",
            "(items):\n    return sum(map(net, items))",
            "(items, off=100):\n    return sum(net(each, off) for each in items)",
        ),
    ),
    "A rename": rename(),
}


def count(program: list[str], goal: str, script: Script) -> tuple[int, int, int]:
    with tempfile.TemporaryDirectory() as name, StandIn() as model:
        folder = Path(name)
        for path, text in FILES.items():
            (folder / "shop").mkdir(exist_ok=True)
            (folder / "shop" / path).write_text(text)
        (folder / "config.toml").write_text("confine = false\n")  # The tally lies outside.
        model.script(planner=script.planner, executor=script.executor)
        own = {"GREENLOOP_HOME": name, "TALLY": str(folder / "tally")}
        own |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": model.key}
        command = [*program, "run", goal, "--json", "--python", sys.executable]
        done = subprocess.run(
            command, cwd=folder / "shop", env=os.environ | own, capture_output=True
        )
        result = json.loads(done.stdout)
        if result["outcome"] != "verified" or any(model.turns.values()):
            raise SystemExit(f"{goal} did not go as scripted: {result['summary']}")
        conversations = sum(len(body["messages"]) == 1 for _, body in model.requests)
        return len(model.requests), conversations, len((folder / "tally").read_text())


def program_at(commit: str) -> list[str]:
    """The command line of that commit's greenloop, installed in an environment of its own."""
    source = sdists.CACHE / "releases" / commit
    if not source.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(source, filter="data")
    python = sdists.environment(f"release-{commit}", ["-e", str(source)], sys.executable)
    return [str(python), "-m", "greenloop"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    programs = program_at("721a1fe"), GREENLOOP
    print("| Goal | Requests | Conversations | Suite runs |\n|---|---|---|---|")
    for goal, scripts in GOALS.items():
        before, after = map(count, programs, (goal, goal), scripts)
        cells = (f"{old} → {new}" for old, new in zip(before, after, strict=True))
        print(f"| {goal} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
