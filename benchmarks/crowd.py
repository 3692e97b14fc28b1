"""Agents in work trees of one repository, who edit and stop at once, beside one alone."""

import argparse
import dataclasses
import json
import os
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from hook import THINKING_SECONDS, hook
from save import ours
from save.subjects import PYTHON, SUBJECTS, Copy, install, surroundings_of
from support.processes import daemons_of


def tree_for(copy: Copy, number: int) -> Copy:
    root = copy.root.with_name(f"agent-{number}")
    shutil.rmtree(root, ignore_errors=True)
    subprocess.run(["git", "worktree", "add", "-q", "--detach", root], cwd=copy.root, check=True)
    return dataclasses.replace(copy, root=root)


def take_a_turn(copy: Copy, path: str) -> dict[str, float]:
    """It breaks a module, mends it with a harmless change left over, and stops."""
    file, conversation = copy.root / path, copy.root.name
    text = file.read_text()
    hook(copy, "UserPromptSubmit", conversation)
    time.sleep(THINKING_SECONDS)
    file.write_text(f"{text}raise RuntimeError\n")
    began = time.perf_counter()
    while "new since your edit" not in (said := hook(copy, "PostToolUse", conversation)[1]):
        assert "no verdict yet" in said, said
        time.sleep(THINKING_SECONDS)
    heard = time.perf_counter() - began
    file.write_text(f"{text}AGENT = {conversation!r}\n")
    hook(copy, "PostToolUse", conversation)
    time.sleep(THINKING_SECONDS)
    stopped, said = hook(copy, "Stop", conversation)
    if "greenloop: verified" not in said:
        print(f"  {conversation} is told: {said[:400]}")
    return {"heard": heard, "stopped": stopped, "verified": "greenloop: verified" in said}


def megabytes_of(copy: Copy) -> float:
    total = 0
    for daemon in daemons_of(copy.home):
        for each in (daemon, *daemon.children(recursive=True)):
            try:
                total += each.memory_full_info().pss
            except psutil.Error:
                continue
    return total / 2**20


def work_at_once(copy: Copy, trees: list[Copy]) -> str:
    path, peak = f"{copy.subject.package}/__init__.py", 0.0
    with ThreadPoolExecutor(len(trees)) as pool:
        turns = [pool.submit(take_a_turn, each, path) for each in trees]
        while not all(each.done() for each in turns):
            peak = max(peak, megabytes_of(copy))
            time.sleep(2)
    rows, parts = [each.result() for each in turns], []
    for name in ("heard", "stopped"):
        least, *_, most = times = sorted(row[name] for row in rows) * 2
        parts.append(f"{name} in {statistics.median(times):.1f} s ({least:.1f} to {most:.1f})")
    daemons = daemons_of(copy.home)
    for each in daemons:
        each.terminate()
    psutil.wait_procs(daemons)
    verified = sum(row["verified"] for row in rows)
    return f"{', '.join(parts)}, {verified} verified, {len(daemons)} daemon, {peak:.0f} MB at most"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", nargs="+", default=["tomlkit", "flaskbb"], choices=SUBJECTS)
    parser.add_argument("--python", default=PYTHON)
    parser.add_argument("--agents", type=int, default=8)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for subject in map(SUBJECTS.__getitem__, options.projects):
        with surroundings_of(subject):
            copy = install(subject, "greenloop", options.python)
            shutil.rmtree(copy.home, ignore_errors=True)
            ours.command(copy, "check")
            first, *trees = (tree_for(copy, number) for number in range(options.agents + 2))
            scope = json.loads(ours.command(first, "check", "--quick", "--json")[1])["scope"]
            print(f"{subject.name}, a first quick check in a new work tree: {scope}")
            for each in daemons_of(copy.home):
                each.terminate()
            print("  alone:", work_at_once(copy, trees[:1]), flush=True)
            print(f"  {options.agents} at once:", work_at_once(copy, trees[1:]), flush=True)


if __name__ == "__main__":
    main()
