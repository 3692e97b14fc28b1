"""Makes the virtual environments of the other scripts. Run by itself, it makes `.venv`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"


def run(*command: object, cwd: Path = REPOSITORY) -> None:
    """Ends this script too if the command fails, which has said why."""
    if status := subprocess.run([str(each) for each in command], cwd=cwd).returncode:
        sys.exit(status)


def activate(folder: str, requirement: str) -> str:
    """Installs greenloop there if need be, puts its programs on PATH, and gives its Python."""
    home = REPOSITORY / folder
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    python = programs / ("python.exe" if os.name == "nt" else "python")
    if not (home / "pyvenv.cfg").exists():
        run(_find_python(), "-m", "venv", home)
    wanted, installed = REPOSITORY / "pyproject.toml", home / "installed.toml"
    if not is_a_copy(installed, wanted):
        print(f"Installing into {folder} ...", file=sys.stderr)
        quietly = ("--quiet", "--disable-pip-version-check")
        run(python, "-m", "pip", "install", *quietly, "--editable", requirement)
        shutil.copyfile(wanted, installed)
    os.environ["VIRTUAL_ENV"] = str(home)
    put_on_path(programs)
    return str(python)


def is_a_copy(copy: Path, original: Path) -> bool:
    return copy.exists() and copy.read_bytes() == original.read_bytes()


def put_on_path(folder: Path) -> None:
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def _find_python() -> str:
    newer = [f"python3.{minor}" for minor in (14, 13, 12, 11)]
    for name in (os.environ.get("PYTHON", ""), sys.executable, *newer):
        found = shutil.which(name)
        if found and not subprocess.run([found, "-c", _NEW_ENOUGH], capture_output=True).returncode:
            return found
    sys.exit("greenloop needs Python 3.11 or later. Install it, or set PYTHON to its path.")


if __name__ == "__main__":
    activate(".venv", ".[dev]")
