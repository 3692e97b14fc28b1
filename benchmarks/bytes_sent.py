"""Counts the bytes that a fixed set of scripted goals sends to a model, here and at a commit.

    python benchmarks/bytes_sent.py [COMMIT]

The script is the same for both, but that it does not read a file which it has been shown in full.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import yaml

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from scenarios.test_scenarios import SCENARIOS, spelled_out
from support.projects import BAD, Sample
from support.standin import DONE, StandIn, call, edit, plan

REPOSITORY = Path(__file__).resolve().parents[1]
GOOD = ("verified", "passed", "answered")
PRICING, ORDERS = "src/bookshop/pricing.py", "src/bookshop/orders.py"
TESTS, VIEWS = "tests/test_orders.py", "tickets/views.py"
QUEUE = "tickets/templates/tickets/queue.html"
_COUNT = "    def count(self) -> int:\n        return self.copies.total()\n\n    def subtotal"
_TEST = "def test_count():\n    assert order_of(2).count() == 2\n\n\ndef test_four"


def read(path):
    return call("read_file", path=path)


def discount(old, new):
    return [edit(PRICING, f"copies {old} least", f"copies {new} least"), DONE]


# Each has its example, its command, and each role's turns.
GOALS = {
    "a fix": ("bookshop", ["fix"], {"executor": [read(PRICING), *discount(">", ">=")]}),
    "a fix that needs a new plan": (
        "bookshop",
        ["fix"],
        {
            "executor": [
                *discount(">", "<"),
                *discount("<", "=="),
                *discount("==", "!="),
                *discount(">", ">="),
            ],
            "planner": [plan(PRICING)],
        },
    ),
    "a feature with its test": (
        "bookshop",
        ["run", "Give Order a count of its copies"],
        {
            "planner": [read(ORDERS), read(TESTS), plan(ORDERS, TESTS)],
            "executor": [
                read(ORDERS),
                read(TESTS),
                edit(ORDERS, "    def subtotal", _COUNT),
                edit(TESTS, "def test_four", _TEST),
                DONE,
            ],
        },
    ),
    "a rename": (
        "bookshop",
        ["run", "Rename line_price to price_of_line"],
        {
            "planner": [call("find_name", name="line_price"), plan(PRICING, ORDERS)],
            "executor": [
                call(
                    "replace_all",
                    old="line_price",
                    new="price_of_line",
                    pattern="*",
                    whole_word=True,
                ),
                DONE,
            ],
        },
    ),
    "a template that the goal names": (
        "helpdesk",
        ["run", "Call the heading in queue.html Tickets"],
        {
            "planner": [read(QUEUE), read(VIEWS), plan(QUEUE)],
            "executor": [read(QUEUE), read(VIEWS), edit(QUEUE, "Open tickets", "Tickets"), DONE],
        },
    ),
    "a question": (
        "helpdesk",
        ["ask", "In what order does views.py list tickets?"],
        {"guide": [read(VIEWS), {"answer": {"answer": "By priority.", "places": [f"{VIEWS}:8"]}}]},
    ),
}


class Turns(list):
    def __init__(self, turns, model, root):
        super().__init__(turns)
        self.model, self.root = model, root

    def pop(self, index):
        turn = super().pop(index)
        file = self.root / str(turn.get("input", {}).get("path"))
        if turn.get("tool") != "read_file" or not file.is_file():
            return turn
        shown = json.dumps(self.model.requests[-1][1]["messages"])
        lines = file.read_text().splitlines()
        return self.pop(index) if all(json.dumps(each)[1:-1] in shown for each in lines) else turn


def scenarios():
    """The suite's own, of those that are one command with the usual settings and a good end."""
    for file in SCENARIOS:
        each = yaml.safe_load(file.read_text("utf-8"))
        is_plain = each.keys() <= {"files", "command", "script", "expect"} and "script" in each
        if is_plain and each["expect"]["outcome"] in GOOD and "http" not in str(each["script"]):
            script = {role: list(spelled_out(turns, BAD)) for role, turns in each["script"].items()}
            yield file.stem, (each.get("files", {}), each.get("command", ["fix"]), script)


def measure(source, example, command, script):
    with tempfile.TemporaryDirectory() as folder, StandIn() as model:
        root = Path(folder, "project")
        if isinstance(example, str):
            shutil.copytree(REPOSITORY / "examples" / example, root)
        else:
            Sample(root).ages().write(example)
        model.turns |= {role: Turns(turns, model, root) for role, turns in script.items()}
        env = os.environ | {
            "PYTHONPATH": str(source),
            "GREENLOOP_HOME": str(Path(folder, "home")),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": model.key,
        }
        flags = ["--json", "--python", sys.executable]
        flags += ["--executor", "claude"] if command == ["fix"] else []
        program = [sys.executable, "-m", "greenloop", *command, *flags]
        result = json.loads(subprocess.run(program, cwd=root, env=env, capture_output=True).stdout)
        assert result["outcome"] in GOOD, result["summary"]
        assert not model.violations and not any(model.turns.values())
        return sum(int(each["content-length"]) for each in model.headers), len(model.requests)


def main():
    commit = sys.argv[1] if sys.argv[1:] else "HEAD"
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "server"], cwd=REPOSITORY)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        compare(GOALS, folder)
        compare(dict(scenarios()), folder)


def compare(goals, folder):
    before = after = 0
    for name, goal in goals.items():
        old, new = (measure(Path(top, "server"), *goal) for top in (folder, REPOSITORY))
        print(f"{name}: {old[0]:,} bytes in {old[1]} requests, now {new[0]:,} in {new[1]}")
        before, after = before + old[0], after + new[0]
    print(f"In all: {before:,} bytes, now {after:,}, which is {1 - after / before:.0%} less\n")


if __name__ == "__main__":
    main()
