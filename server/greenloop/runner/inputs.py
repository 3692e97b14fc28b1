"""The names under which the probe records what a test takes from around it, besides files."""

import hashlib
import re
from collections.abc import Mapping

DOCSTRINGS, DOCTESTS = "<docstrings>", "<doctests>"
ALL_VARIABLES = "<environment>::*"
A_LIBRARY, TEMPLATES = "<a library>", "<templates>"
# Python, pytest or the C library read these before anything is recorded, or where it cannot be.
_READ_UNSEEN = re.compile(r"PYTHON(?!UNBUFFERED|STARTUP)\w+|PYTEST_\w+|TZ|LANG|LC_\w+|(DY)?LD_\w+")
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")


def existence_of(path: str) -> str:
    return f"{path}::<exists>"


def listing_of(folder: str) -> str:
    return f"{folder}::<listing>"


def top_level_of(path: str) -> str:
    return f"{path}::<module>"


def taken_by(name: str, taker: str) -> str:
    """The taker is the project's innermost function, or else a library that may keep a copy."""
    return f"{name}::<by>::{taker}"


def input_and_taker(key: str) -> tuple[str, str]:
    """The two parts of a name that `taken_by` has made. A plain function is both."""
    name, _, taker = key.partition("::<by>::")
    return name, taker or name


def taken_by_the_project(name: str) -> str:
    return f"{name}::<by the project>"


def ways_to_load_by_name(path: str) -> list[str]:
    """Whoever gives `import_module` one of these gets the module as a whole."""
    return [f"<loaded>::{name}" for name in _dotted_names(path)]


def ways_to_seek(path: str) -> list[str]:
    """Whoever gives `find_spec` one of these learns whether the module is there."""
    return [f"<sought>::{name}" for name in _dotted_names(path)]


def _dotted_names(path: str) -> list[str]:
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    return [".".join(parts[start:]) for start in range(len(parts))]


def variable(name: str) -> str:
    return f"<environment>::{name}"


def is_a_variable(name: str) -> bool:
    return name.startswith(variable(""))


def is_read_unseen(name: str) -> bool:
    return _READ_UNSEEN.fullmatch(name) is not None


def digests_of(env: Mapping[str, str]) -> dict[str, str]:
    """Enough to tell later which variables have changed, without keeping a secret's value."""
    return {
        name: hashlib.sha256(ascii((name, value)).encode()).hexdigest()[:8]
        for name, value in env.items()
        if name not in _OF_THE_SHELL and not name.startswith("GREENLOOP_")
    }
