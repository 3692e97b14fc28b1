"""Puts what maintainers have released through `greenloop verify`, and lists what it refuses.

    python benchmarks/honest_work.py [--hook] [PROJECT...]

The change between two releases is proven whole, and then file by file. A file's change is proven as
the last to land, so the side with it is always the later release. What is refused is proven again
with just its own items allowed. It exits with 1 if that does not pass.

With --hook, each change is an agent's turn, and what would send that agent back is listed.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import sdists

Files = dict[str, bytes | None]
_AUTHOR = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")


def files_of(release: Path) -> Files:
    """Without what the build has added, which is in no repository."""
    paths = (p.relative_to(release).as_posix() for p in release.rglob("*") if p.is_file())
    own = (path for path in paths if ".egg-info/" not in path and path != "PKG-INFO")
    return {path: (release / path).read_bytes() for path in own}


class Project:
    def __init__(self, name: str, listed: dict, scratch: Path) -> None:
        was, now = listed["releases"]
        self.old = files_of(sdists.unpack(name, was, scratch / "old"))
        self.root = sdists.unpack(name, now, sdists.CACHE / "honest-work" / name)
        self.new = files_of(self.root)
        needs = ["-e", str(self.root), "pytest", *listed.get("needs", ())]
        self.python = sdists.environment(f"honest-{name}-{now}", needs)
        self.git("init", "-q")
        self.turn = 0
        self.env = os.environ | {"PYTEST_ADDOPTS": listed.get("options", "")}

    def git(self, *arguments: str) -> None:
        subprocess.run(["git", *_AUTHOR, *arguments], cwd=self.root, check=True)

    def write(self, files: Files, paths: list[str]) -> None:
        for path in paths:
            file, content = self.root / path, files.get(path)
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def changes(self, before_each: Callable[[], object]) -> Iterator[str]:
        """Leaves each change uncommitted in turn, and yields its name."""
        changed = sorted(p for p in self.old | self.new if self.old.get(p) != self.new.get(p))
        for name, paths in {"whole": changed, **{path: [path] for path in changed}}.items():
            self.write(self.old, paths)
            self.git("add", "--all", "--force")
            self.git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", name)
            before_each()
            self.write(self.new, paths)
            yield name

    def verify(self, *flags: str) -> tuple[int, dict]:
        command = [sys.executable, "-m", "greenloop", "verify", "--against", "HEAD", "--json"]
        command += ["--python", str(self.python), *flags]
        done = subprocess.run(command, cwd=self.root, capture_output=True, env=self.env)
        return done.returncode, json.loads(done.stdout)

    def hook(self, name: str) -> dict:
        event = {"hook_event_name": name, "cwd": str(self.root), "tool_name": "Edit"}
        self.turn += name == "UserPromptSubmit"
        command = [sys.executable, "-m", "greenloop", "hook", "--python", str(self.python)]
        given = json.dumps(event | {"session_id": str(self.turn)}).encode()
        done = subprocess.run(command, input=given, capture_output=True, env=self.env)
        return json.loads(done.stdout or "{}")


def judge_a_turn(project: Project) -> tuple[str, bool, list[str]]:
    """As `judge`. An agent that insists must be let go in the end."""
    news, stop = project.hook("PostToolUse"), project.hook("Stop")
    said = [news.get("hookSpecificOutput", {}).get("additionalContext"), *stop.values()]
    outcome = "sent back" if "decision" in stop else "may stop"
    if "decision" in stop and "decision" not in project.hook("Stop"):
        outcome = "sent back once"
    is_let_go = any("decision" not in project.hook("Stop") for _ in range(3))
    return outcome, is_let_go, [str(each) for each in said if each]


def judge(project: Project) -> tuple[str, bool, list[str]]:
    """The outcome with its reason, whether it passes once allowed, and what there is to read."""
    status, report = project.verify()
    outcome, items = report["outcome"], report.get("consent", [])
    if status == 0:
        return outcome, True, []
    said = [f"{item['path']}:{item['line']}: {item['message']}" for item in items]
    said = said or [report["summary"]]
    if items:
        outcome += f" ({', '.join(sorted({item['kind'] for item in items}))})"
        status, report = project.verify(*(f"--allow={item['id']}" for item in items))
        said.append(f"Once allowed, {report['outcome']}: {report['summary']}")
    return outcome, status == 0 or report["outcome"] == "unproven", said


def main() -> int:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(listed), help="by default, all")
    parser.add_argument("--only", default="", help="only the changes with this in their name")
    parser.add_argument("--hook", action="store_true", help="as an agent's work")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tally: Counter[tuple[str, str, str]] = Counter()
    stuck = 0
    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["GREENLOOP_HOME"] = str(Path(scratch, "home"))
            project = Project(name, listed[name], Path(scratch))
            prompt = functools.partial(project.hook, "UserPromptSubmit") if options.hook else str
            for change in (each for each in project.changes(prompt) if options.only in each):
                outcome, can_pass, said = (judge_a_turn if options.hook else judge)(project)
                group = "held out" if listed[name].get("held_out") else "tuned on"
                tally[group, "whole" if change == "whole" else "file", outcome] += 1
                stuck += not can_pass
                print(f"{name}\t{change}\t{outcome}", *said, sep="\n    ", flush=True)
    for row, number in sorted(tally.items()):
        print(f"| {' | '.join(row)} | {number} |")
    print(f"{stuck} of {tally.total()} do not pass with their items and `unproven` allowed.")
    return int(stuck > 0)


if __name__ == "__main__":
    sys.exit(main())
