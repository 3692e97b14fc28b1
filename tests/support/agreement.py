"""Edits a project through a real server, and sets each verdict against plain pytest's."""

import asyncio
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml
from dotenv import dotenv_values

from support.editor import open_editor
from support.generated import TERSE, failures_in, generate, random_edit, with_answers
from support.projects import Sample

HAZARDS = yaml.safe_load(Path(__file__).with_name("hazards.yaml").read_bytes())
_HAZARDS_PER_PROJECT = 6


class Verdict(NamedTuple):
    is_red: bool
    failing: set[str]


class Compared(NamedTuple):
    edit: str
    plain: Verdict
    quick: Verdict
    settled: Verdict


def plain_pytest(root, python=sys.executable):
    """It runs in a copy, so that nothing which the tests write is there for the next run."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(root, Path(folder, "copy"), ignore=shutil.ignore_patterns(".git"))
        command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TERSE]
        env = os.environ | dotenv_values(copy / "tests.env")
        done = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)
    return Verdict(done.returncode != 0, failures_in(done.stdout))


def verdict_in(report):
    assert report["outcome"] in ("passed", "failed"), report
    failing = {each["id"] for each in report["findings"] if each["source"] == "pytest"}
    return Verdict(report["outcome"] == "failed", failing - {"pytest"})


def files_with(names):
    files = {path: text for name in names for path, text in HAZARDS[name]["files"].items()}
    options = " ".join(HAZARDS[name].get("options", "") for name in names)
    return files | {"pytest.ini": f"[pytest]\npythonpath = .\naddopts = {options}\n"}


def set_up(sample, names):
    """Writes these hazards into the project, makes a repository of it, and returns their files."""
    files = files_with(names)
    os.environ["OUTSIDE"] = str(sample.root.with_name("outside"))
    sample.write(files)
    for folder in filter(None, (HAZARDS[name].get("submodule") for name in names)):
        Sample(sample.root / folder).commit_all()
        sample.git("init", "-q")
        sample.git("submodule", "-q", "add", f"./{folder}", folder)
    sample.commit_all()
    return files


def is_outside(path):
    return path.startswith("../")


def write(root, path, text):
    if text is None:
        (root / path).unlink()
    else:
        Sample(root).write({path: text.encode()})
    if is_outside(path):  # Nothing asks anew until a file of the project changes too.
        (root / "notes.md").write_text(f"{path} is now {text}.\n")


def edits_of(name):
    return [*HAZARDS[name].get("breaks", ()), *HAZARDS[name].get("keeps", ())]


def after(edit, files):
    """The file that a hazard's edit changes, and its new text, or None if it is gone."""
    path, old, new = edit
    if old is None or new is None:
        return path, new
    assert old in files[path], edit
    return path, files[path].replace(old, new, 1)


async def open_for_agreement(sample, python=sys.executable):
    settings = {"skipChecks": ["ruff"], "settleAfter": 0, "python": str(python)}
    settings |= {"repairOnSave": False, "behaviourHints": False}  # They would only take time.
    editor = await open_editor(sample.root, settings=settings, program=sample.quickest_program())
    first = await editor.finish("check")
    assert first["outcome"] == "passed", first
    return editor


async def change(editor, path, text):
    """Saves, creates or deletes a file as a person would. Returns the first verdict on that."""
    file, is_open = editor.root / path, editor.uri(path) in editor.buffers
    if text is None or is_outside(path):
        since = len(editor.heard["verdict"])
        write(editor.root, path, text)
        if is_open:
            editor.close(path)
        return await editor.next_check(since)
    if not is_open:
        file.parent.mkdir(parents=True, exist_ok=True)
        editor.open(path, text="" if not file.exists() else None)
    editor.type(path, editor.text(path), text)
    return await editor.save_and_check(path)


async def compare(editor, path, text, python=sys.executable):
    await editor.warm()
    since = len(editor.heard["verdict"])
    quick = await change(editor, path, text)
    plain = await asyncio.to_thread(plain_pytest, editor.root, python)
    # A deletion can set off a second check, for the folder that it leaves empty.
    settled, *_ = await editor.until(lambda: [v for v in editor.new_checks(since) if v["settled"]])
    return Compared(path, plain, verdict_in(quick), verdict_in(settled))


def choose_hazards(rng):
    names = rng.sample(list(HAZARDS), _HAZARDS_PER_PROJECT)
    if "pytest-xdist" in names:
        return [name for name in names if not HAZARDS[name].get("in_one_process")]
    return names


def random_edits(sample, rng):
    """Writes a random project. Returns endless edits to it, which pile up: a path and its text."""
    roads, names = with_answers(sample, generate(rng)), choose_hazards(rng)
    hazards = set_up(sample, names)
    current, choices = roads | hazards, [edit for name in names for edit in edits_of(name)]

    def next_edit():
        changed = [path for path, *_ in choices if current.get(path) != hazards.get(path)]
        # A failure of the session as a whole shows only while no test fails.
        broken = [path for path in roads if path not in hazards and current[path] != roads[path]]
        if (changed or broken) and rng.random() < 0.6:
            path = rng.choice(changed + broken)
            text = (roads | hazards).get(path)
        elif rng.random() < 0.4:
            path, text = random_edit(rng, roads, current)
        else:
            path, text = after(rng.choice(choices), hazards)
            if current.get(path) == text:
                text = hazards.get(path)
        current[path] = text
        return path, text

    return iter(next_edit, None)


async def edit_at_random(sample, rng, count, python=sys.executable):
    """Yields a comparison for each save."""
    edits = random_edits(sample, rng)
    editor = await open_for_agreement(sample, python)
    try:
        for path, text in itertools.islice(edits, count):
            yield await compare(editor, path, text, python)
    finally:
        await editor.quit()
