"""The samples' Python environment: like a user's, with pytest and none of our own plugins.

It links to our packages, so a sample can import any of them, and name a plugin with `-p`.
"""

import compileall
import os
import shutil
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import greenloop

ENVIRONMENT = Path(sys.prefix, "samples")
PACKAGES = Path(sysconfig.get_path("purelib", "venv", {"base": ENVIRONMENT}))
PROGRAMS = Path(sysconfig.get_path("scripts", "venv", {"base": ENVIRONMENT}))
PYTHON = str(PROGRAMS / ("python.exe" if os.name == "nt" else "python"))

_OURS = Path(sysconfig.get_path("purelib"))
_PYTEST = ("pytest", "_pytest", "py.py", "pluggy", "iniconfig", "packaging", "pygments", "colorama")


def build():
    """The last one is kept if neither our packages nor this file have changed."""
    # An installer compiles what it installs, but not for an editable install, and a confined
    # process cannot do so later.
    compileall.compile_dir(Path(greenloop.__file__).parent, quiet=2)
    stamp = ENVIRONMENT / "built-from"
    sources = "\n".join([str(_OURS), *sorted(os.listdir(_OURS)), Path(__file__).read_text("utf-8")])
    if stamp.exists() and stamp.read_text("utf-8") == sources:
        return
    venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt")
    _copy_pytest() if os.name == "nt" else _link_everything()
    stamp.write_text(sources, "utf-8")


def _link_everything():
    for path in _OURS.iterdir():
        if path.suffix != ".pth" and not _announces_a_plugin(path):
            (PACKAGES / path.name).symlink_to(path)
    launcher = PROGRAMS / "pytest"
    launcher.write_text(f"#!{PYTHON}\nimport pytest\nraise SystemExit(pytest.console_main())\n")
    launcher.chmod(0o755)
    for path in Path(sysconfig.get_path("scripts")).iterdir():
        if not (PROGRAMS / path.name).exists():
            (PROGRAMS / path.name).symlink_to(path)


def _announces_a_plugin(path):
    return path.suffix == ".dist-info" and bool(
        metadata.Distribution.at(path).entry_points.select(group="pytest11")
    )


def _copy_pytest():
    """A link takes a privilege on Windows, and the tests that run there need only pytest."""
    for path in _OURS.iterdir():
        if path.name.partition("-")[0] not in _PYTEST:
            continue
        if path.is_dir():  # Wine 8 lacks the call behind the usual way to copy.
            shutil.copytree(path, PACKAGES / path.name, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, PACKAGES / path.name)
