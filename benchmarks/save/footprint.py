"""How a save scales with the tree, and what the server holds and burns between saves."""

import asyncio
import contextlib
import itertools
import shutil
import statistics
import subprocess
import sys

import psutil

import sdists
from save import ours, peers
from save.slips import KINDS, slips
from save.subjects import PYTHON, SUBJECTS, Copy, Subject, install, write_project
from support.editor import Editor

MB = 2**20


async def scale(files: int, tests: int) -> dict:
    """A first check beside plain pytest, and a save with one likely test, which is trivial."""
    folder = sdists.CACHE / "copies" / f"save-scale-{files}"
    root, python = folder / "project", sdists.environment("save-scale", ["pytest"], PYTHON)
    if not (folder / "written").exists():
        write_project(root, "wide", tests // 50, 50)
        for number in range(files - tests // 25):
            (shelf := root / "assets" / str(number // 500)).mkdir(parents=True, exist_ok=True)
            (shelf / f"{number}.txt").write_text(str(number))
    (folder / "written").unlink(missing_ok=True)  # A run that is cut off leaves its edits behind.
    copy = Copy(SUBJECTS["trivial"], root, python)
    shutil.rmtree(copy.home, ignore_errors=True)
    for bytecode in [*root.glob("*/__pycache__")]:  # A new sandbox has none either.
        shutil.rmtree(bytecode)
    plain, first = peers.pytest(copy, cap=7200)[0], ours.command(copy, "check")[0]
    text, times = (root / "wide/m0.py").read_text(), []
    async with ours.serving(root, python, folder / "home") as editor:
        for number in range(11):
            edited = (
                text.replace("return x + 2\n", f"return x + 2 + 0 * {number}\n")
                if number < 10
                else text
            )
            await editor.warm()
            await asyncio.sleep(2 + number % 4)
            seconds, verdict = await ours.verdict_of_a_save(editor, "wide/m0.py", edited)
            assert (verdict["outcome"], verdict["tests_run"]) == ("passed", 1), verdict
            times.append(seconds)
    (folder / "written").touch()
    return {
        "files": files,
        "tests": tests,
        "save": statistics.median(times),
        "first": first / plain,
    }


def _family(editor: Editor) -> list[psutil.Process]:
    server = psutil.Process(editor.process.pid)
    return [server, *server.children(recursive=True)]


def _memory(editor: Editor) -> dict:
    """Resident sizes simply added up, so pages that processes share count more than once."""
    sizes = []
    for each in _family(editor):
        with contextlib.suppress(psutil.Error):
            sizes.append(each.memory_info().rss / MB)
    return {"server": sizes[0], "others": sum(sizes[1:])}


def _peak_of_pytest(python: object, root: object) -> float:
    measured = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [
        sys.executable,
        "-S",
        "-c",
        measured,
        python,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
    ]
    return float(subprocess.check_output(command, cwd=root))


async def memory(subject: Subject, saves: int, seed: int) -> dict:
    copy = install(subject, "memory")
    row = {
        "project": subject.name,
        "saves": saves,
        "pytest": _peak_of_pytest(copy.python, copy.root) if subject.has_pytest else None,
    }
    shutil.rmtree(copy.home, ignore_errors=True)
    ours.command(copy, "check")  # This also writes its settings.
    async with ours.serving(copy.root, copy.python, copy.home) as editor:
        timed = []
        for each in itertools.islice(slips(copy, KINDS[0], seed), 5):
            text = (copy.root / each.path).read_bytes().decode()
            timed.append(
                (
                    (await ours.verdict_of_a_save(editor, each.path, each.harmless().apply(text)))[
                        0
                    ],
                    each,
                )
            )
            await ours.verdict_of_a_save(editor, each.path, text)
            await editor.warm()
        slip = min(timed, key=lambda pair: pair[0])[1].harmless()
        text = (copy.root / slip.path).read_bytes().decode()
        moments = {saves // 20: "early", saves // 2: "halfway", saves - 1: "late"}
        for number in range(saves):
            await ours.verdict_of_a_save(
                editor, slip.path, slip.apply(text).replace("_ = None", f"_ = {number}")
            )
            if number in moments:
                await editor.warm()
                await asyncio.sleep(0.3)
                row[moments[number]] = _memory(editor)
        await editor.until(lambda: editor.heard["verdict"][-1]["settled"], 7200)
        await asyncio.sleep(10)  # The comparison of behaviour comes after that.
        # The times of ended children count too, or one that ends meanwhile would seem a saving.
        before = sum(sum(each.cpu_times()[:4]) for each in _family(editor))
        await asyncio.sleep(20)
        row["idle_cpu"] = (sum(sum(each.cpu_times()[:4]) for each in _family(editor)) - before) / 20
    return row
