"""Test projects from PyPI: fetched once into a cache, and installed editable where asked."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

CACHE = platformdirs.user_cache_path("greenloop-benchmarks")


def _pip(python: Path | str, *arguments: str) -> None:
    has_its_own = any(Path(python).parent.glob("pip*"))
    pip = (
        [python, "-m", "pip"] if has_its_own else [sys.executable, "-m", "pip", "--python", python]
    )
    command = [*pip, "-q", "--disable-pip-version-check"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"pip {' '.join(arguments)} failed:\n{done.stderr}")


def archive(package: str, version: str) -> Path:
    folder = CACHE / "sdists" / f"{package}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not any(folder.glob("*.tar.gz")):
            wanted = ["--no-deps", "--no-binary", package, f"{package}=={version}"]
            _pip(sys.executable, "download", *wanted, "--ignore-requires-python", "-d", str(folder))
    return next(folder.glob("*.tar.gz"))


def unpack(package: str, version: str, root: Path) -> Path:
    """A clean copy of the sdist at `root`, in place of whatever was there."""
    shutil.rmtree(root, ignore_errors=True)
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        with tarfile.open(archive(package, version)) as tar:
            tar.extractall(scratch, filter="data")
        next(Path(scratch).iterdir()).rename(root)
    return root


def program(package: str, name: str) -> Path:
    """One of conda-forge's. `package` has its version."""
    prefix = CACHE / "programs" / package
    if not (prefix / "bin" / name).exists():
        create = ["micromamba", "create", "-qy", "--prefix", prefix, "--channel", "conda-forge"]
        subprocess.run([*create, package], check=True)
    return prefix / "bin" / name


def environment(name: str, requirements: Sequence[str], python: str = sys.executable) -> Path:
    """The interpreter of a cached environment with these pip arguments installed."""
    folder = CACHE / "environments" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp, wanted = folder / "requirements", "\n".join([python, *requirements])
    interpreter = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    with FileLock(f"{folder}.lock"):
        if not stamp.exists() or stamp.read_text() != wanted:
            # Our own pip is quicker than making one, but it may not run on another Python.
            bare = ["--without-pip"] * (python == sys.executable)
            subprocess.run([python, "-m", "venv", "--clear", *bare, folder], check=True)
            _pip(interpreter, "install", *requirements)
            stamp.write_text(wanted)
    return interpreter
