"""Installs greenloop in each way that the README offers, and fixes the example with each copy.

python benchmarks/installs.py python3.11 python3.12 python3.13 python3.14

Each installer meets each Python. The sources take turns, so that with three Pythons or more each
installer meets each source too. It installs the last commit, and needs pipx on PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
INSTALLERS = ("pip", "pipx", "uv tool")


def run(*command: object, cwd: Path | None = None) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def build_sources(scratch: Path) -> dict[str, str]:
    clone = scratch / "clone"
    run("git", "clone", REPOSITORY, clone)
    run(sys.executable, "-m", "build", "--outdir", scratch / "dist", clone)
    (wheel,), (sdist,) = scratch.glob("dist/*.whl"), scratch.glob("dist/*.tar.gz")
    return {"wheel": str(wheel), "sdist": str(sdist), "git URL": f"git+{clone.as_uri()}"}


def install(installer: str, source: str, python: str, home: Path) -> Path:
    """Gives the program that it has installed."""
    programs = home / "bin"
    os.environ["PIPX_HOME"] = os.environ["UV_TOOL_DIR"] = str(home / "tools")
    os.environ["PIPX_BIN_DIR"] = os.environ["UV_TOOL_BIN_DIR"] = str(programs)
    if installer == "pip":
        run(python, "-m", "venv", home)
        run(programs / "python", "-m", "pip", "install", source)
    elif installer == "pipx":
        run("pipx", "install", "--python", python, source)
    else:
        run(sys.executable, "-m", "uv", "tool", "install", "--python", python, source)
    return programs / "greenloop"


def fixes_the_example(program: Path, home: Path) -> bool:
    project = shutil.copytree(REPOSITORY / "examples" / "bookshop", home / "bookshop")
    os.environ["GREENLOOP_HOME"] = str(home / "greenloop")
    result = json.loads(run(program, "fix", "--apply", "--json", cwd=project))
    check = json.loads(run(program, "check", "--json", cwd=project))
    return (result["outcome"], check["outcome"]) == ("verified", "passed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", help="on which to run the server")
    pythons = parser.parse_args().pythons
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sources = build_sources(scratch)
        # The project has an environment of its own, with nothing in it but pytest.
        run(sys.executable, "-m", "venv", scratch / "project")
        run(scratch / "project" / "bin" / "python", "-m", "pip", "install", "pytest")
        os.environ["VIRTUAL_ENV"] = str(scratch / "project")
        for row, python in enumerate(pythons):
            for column, installer in enumerate(INSTALLERS):
                source = list(sources)[(row + column) % len(sources)]
                home = scratch / f"{row}-{column}"
                works = fixes_the_example(install(installer, sources[source], python, home), home)
                version = run(python, "--version").strip()
                print(f"{version}, {installer}, {source}: {'works' if works else 'FAILS'}")
                shutil.rmtree(home)


if __name__ == "__main__":
    main()
