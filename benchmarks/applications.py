"""Uses a fresh install on real applications: open, save, `fix`, `verify`. Times their proofs.

    python benchmarks/applications.py [NAME...] [--rounds 3]

It stops at an answer that plain pytest contradicts, or if PostgreSQL hears what was not granted.
"""

import argparse
import asyncio
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import sdists
from support import postgres
from support.agreement import verdict_in
from support.editor import Editor, open_editor
from support.generated import TERSE, failures_in
from support.projects import Sample

_LONG = 1800
NEW_TEST = "def test_added():\n    assert sorted([2, 1]) == [1, 2]\n"


class Application(Sample):
    def __init__(self, name: str, listed: dict, program: Path) -> None:
        super().__init__(
            sdists.unpack(name, listed["version"], sdists.CACHE / "applications" / name)
        )
        needs = ["-e", str(self.root), *listed["needs"]]
        self.python = sdists.environment(f"application-{name}", needs)
        self.listed, self.program = listed, [str(program)]
        os.environ["VIRTUAL_ENV"] = str(self.python.parents[1])
        self.commit_all()

    def pytest(self) -> set[str]:
        command = [self.python, "-m", "pytest", "-q", *TERSE]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert done.returncode < 2, done.stdout + done.stderr
        return failures_in(done.stdout)

    def with_edit(self, name: str) -> dict[str, str]:
        path, old, new = self.listed[name]
        return {path: self.read(path).replace(old, new, 1)}


async def final_answer(editor: Editor, since: int) -> dict:
    def settled() -> list[dict]:
        return [each for each in editor.new_checks(since) if each["settled"]]

    return (await editor.until(settled, _LONG))[0]


async def open_and_save(
    app: Application, server: postgres.Server | None, old: set[str]
) -> set[str]:
    """Leaves the slip in the files, and returns the tests that fail with it."""
    heard = server and server.connections()
    editor = await open_editor(app.root, options={"trusted": True}, program=app.program)
    try:
        opened = await editor.next_check(0, _LONG)
        print(f"  Opened: {opened['outcome']}: {opened['summary']}")
        since = len(editor.heard["verdict"]) if server else 0
        if server:
            assert (opened["outcome"], server.connections()) == ("blocked", heard)
            editor.choice = "Allow in this workspace"
            await editor.command("grant")
            print(f"  It asks: {editor.messages[0]}")
        assert verdict_in(await final_answer(editor, since)).failing == old
        path, old, new = app.listed["slip"]
        editor.open(path)
        await editor.warm()
        editor.type(path, old, new)
        since, began = len(editor.heard["verdict"]), time.perf_counter()
        editor.save(path)
        quick = await editor.next_check(since, _LONG)
        print(f"  Saved: {quick['summary']} ({time.perf_counter() - began:.1f} s)")
        return verdict_in(await final_answer(editor, since)).failing
    finally:
        await editor.quit()


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def time_proofs(app: Application, rounds: int) -> None:
    """Each proof is set against the run of pytest just before it."""
    Path(os.environ["GREENLOOP_HOME"], "config.toml").write_text("behaviour_seconds = 0\n")
    tests = next(app.root.glob("**/tests")).relative_to(app.root).as_posix()
    tidy = app.with_edit("tidy")
    patches = {"one line": tidy, "with a new test": tidy | {f"{tests}/test_added.py": NEW_TEST}}

    def prove(files: dict[str, str]) -> None:
        result = app.verify(files)
        assert result["outcome"] == "verified", result["summary"]

    for name, files in patches.items():
        pairs = [(seconds(app.pytest), seconds(lambda f=files: prove(f))) for _ in range(rounds)]
        plain, ours = map(statistics.median, zip(*pairs, strict=True))
        ratio = statistics.median(proof / run for run, proof in pairs)
        print(f"  A proof of {name}: {ours:.1f} s, and pytest {plain:.1f} s: {ratio:.2f} times")


def use(app: Application, server: postgres.Server | None) -> None:
    old = app.pytest()  # Some fail for want of the internet.
    failing = asyncio.run(open_and_save(app, server, old))
    broken = failing - old
    assert broken and failing == app.pytest(), failing

    fix = app.ask("fix", *sorted(broken))
    print(f"  fix: {fix['outcome']}: {fix['summary']}")
    if fix["outcome"] == "verified":
        assert app.ask("apply")["applied"] and app.pytest() == old
    app.git("checkout", "--", ".")
    for name, expected in (("slip", broken), ("tidy", set())):
        result = app.verify(app.with_edit(name))
        print(f"  verify, the {name}: {result['outcome']}: {result['summary']}")
        assert result["outcome"] == ("failed" if expected else "verified")
        assert {each["id"] for each in result["findings"] if not each["old"]} == expected


def main() -> None:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(listed), help="by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 for none")
    parser.add_argument("--times-only", action="store_true")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "venv", f"{scratch}/install"], check=True)
        programs = Path(scratch, "install", "bin")
        subprocess.run([programs / "pip", "install", "-q", Path(__file__).parents[1]], check=True)
        for name in options.names:
            print(name)
            os.environ["GREENLOOP_HOME"] = tempfile.mkdtemp(dir=scratch)
            variable = listed[name].get("database")
            with (
                postgres.running(sdists.program("postgresql=18", "pg_ctl").parent)
                if variable
                else contextlib.nullcontext() as server
            ):
                if server:
                    os.environ[variable] = server.url()
                app = Application(name, listed[name], programs / "greenloop")
                if not options.times_only:
                    use(app, server)
                elif server:
                    app.cli("grant", "network")
                if options.rounds:
                    time_proofs(app, options.rounds)


if __name__ == "__main__":
    main()
