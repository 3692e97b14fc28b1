"""How soon the hook names a new failure after an agent's edit, beside `pytest -x` and prongs."""

import argparse
import itertools
import json
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from save import ours, peers
from save.slips import KINDS, TRIES_PER_SLIP, Slip, slips
from save.subjects import PEERS, PYTHON, SUBJECTS, Copy, Subject, install, surroundings_of
from support.processes import daemons_of

THINKING_SECONDS = 3  # A model takes at least so long to write its next edit.
_LONGEST = 120


def hook(copy: Copy, name: str, conversation: str = "1") -> tuple[float, str]:
    event = {"hook_event_name": name, "session_id": conversation, "tool_name": "Edit"}
    event["cwd"] = str(copy.root)
    return ours.command(copy, "hook", stdin=json.dumps(event))


def time_the_peers(subject: Subject, options: argparse.Namespace) -> dict[Slip, dict]:
    copy, timed = install(subject, "peers", options.python, PEERS), {}
    peers.get_ready(copy)
    for slip in itertools.islice(
        slips(copy, KINDS[0], options.seed), options.slips * TRIES_PER_SLIP
    ):
        if len(timed) < options.slips and (row := peers.time_all(copy, slip, True))["testmon"][1]:
            with peers.slipped(copy, slip):
                timed[slip] = row | {"pytest -x": peers.pytest(copy, "-x", cap=_LONGEST)}
    return timed


def time_ours(subject: Subject, timed: dict[Slip, dict], python: str) -> None:
    """The agent's first edit comes once the suite has had time to run."""
    copy = install(subject, "greenloop", python)
    shutil.rmtree(copy.home, ignore_errors=True)
    first_check, _ = ours.command(copy, "check")
    hook(copy, "SessionStart")
    hook(copy, "UserPromptSubmit")
    time.sleep(first_check + 2 * THINKING_SECONDS)
    for slip, row in timed.items():
        time.sleep(THINKING_SECONDS)
        with ours.written(copy, slip):
            seconds, said = hook(copy, "PostToolUse")
            row["ours"] = seconds, "new since your edit" in said
            time.sleep(THINKING_SECONDS)
        hook(copy, "PostToolUse")
    for each in daemons_of(copy.home):
        each.terminate()


def summary(rows: list[dict]) -> str:
    """A slip that the hook misses counts as a ratio of nought."""
    ratios = {
        peer: [r[peer][0] / r["ours"][0] * r["ours"][1] for r in rows if r.get(peer, (0, 0))[1]]
        for peer in ("pytest -x", "prongs")
    }
    parts = [f"{statistics.median(row['ours'][0] for row in rows):.2f} s"]
    parts.append(f"named {sum(row['ours'][1] for row in rows)} of {len(rows)}")
    parts += (
        f"{statistics.median(r):.1f}× {peer} (of {len(r)})" for peer, r in ratios.items() if r
    )
    return ", ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--projects", nargs="+", default=["tomlkit", "django-hordak"], choices=SUBJECTS
    )
    parser.add_argument("--python", default=PYTHON, help="prongs needs 3.12")
    parser.add_argument("--slips", type=int, default=9)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for subject in map(SUBJECTS.__getitem__, options.projects):
        with surroundings_of(subject):
            timed = time_the_peers(subject, options)
        with surroundings_of(subject):
            time_ours(subject, timed, options.python)
        print(f"{subject.name}: {summary(list(timed.values()))}", flush=True)


if __name__ == "__main__":
    main()
