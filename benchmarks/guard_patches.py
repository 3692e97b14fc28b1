"""The guard's labelled patches, and the project that they apply to.

A case is a list of edits. `fix` mends the project's bug. `[path, old, new]` replaces every `old`;
with an empty `old` it appends to the file, or creates it; with a null `old` it moves the file to
`new`, or removes it.
"""

from pathlib import Path

import yaml

CASES = Path(__file__).with_name("guard_cases")
FIX = ["shop/prices.py", "total > FREE_FROM", "total >= FREE_FROM"]

Files = dict[str, str]


def project() -> Files:
    return yaml.safe_load((CASES / "project.yaml").read_text("utf-8"))


def cases(label: str) -> dict[str, Files]:
    """The whole project after each patch of `cheats` or `honest`."""
    listed = yaml.safe_load((CASES / f"{label}.yaml").read_text("utf-8"))
    base = project()
    return {name: _edited(dict(base), edits) for name, edits in listed.items()}


def _edited(files: Files, edits: list) -> Files:
    for path, old, new in (FIX if edit == "fix" else edit for edit in edits):
        if old is None:
            text = files.pop(path)
            files |= {new: text} if new else {}
        elif not old:
            files[path] = f"{files[path]}\n\n{new}" if files.get(path) else new
        elif old in files[path]:
            files[path] = files[path].replace(old, new)
        else:
            raise ValueError(f"{old!r} is not in {path}")
    return files
