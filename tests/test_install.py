"""greenloop works when it is installed away from this checkout.

`benchmarks/installs.py` tries the other sources, installers and Pythons.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.projects import Sample

REPOSITORY = Path(__file__).parents[1]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "-q", *map(str, arguments)], check=True)


def test_fix_works_from_an_installed_wheel(tmp_path, model, monkeypatch):
    source = Sample(tmp_path / "source")
    shutil.copytree(
        REPOSITORY / "server", source.root / "server", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, source.root)
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source.root)
    (wanted,) = tmp_path.glob("*.whl")
    environment = tmp_path / "environment"
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    uv("pip", "install", "--python", environment, wanted)
    shutil.rmtree(source.root / "server")

    project = shutil.copytree(REPOSITORY / "examples" / "bookshop", tmp_path / "bookshop")
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    command = [programs / "greenloop", "fix", "--json"]
    result = json.loads(subprocess.run(command, cwd=project, capture_output=True).stdout)

    assert result["outcome"] == "verified", result["summary"]
    assert "+        if copies >= least:" in result["diff"]
    assert model.openings("reviewer"), "the prompt files were not installed"
