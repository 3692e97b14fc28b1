"""Real bugs of PyPI packages, each one hunk between two of a package's releases.

`real_bugs.json` holds only where they are. To get a bug, unpack the sdist of `fixed_version`, and
in `file` put the lines `a_lines` of `buggy_version` in place of the lines `b_lines`. Ranges count
from 0 and leave out their end. That each is a bug, and not a feature, is model-labelled.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

Bug = dict[str, Any]


def load() -> list[Bug]:
    return list(json.loads(Path(__file__).with_suffix(".json").read_bytes()))


def buggy_file(bug: Bug, buggy_release: Path, fixed_release: Path) -> bytes:
    old = (buggy_release / bug["file"]).read_bytes().splitlines(keepends=True)
    lines = (fixed_release / bug["file"]).read_bytes().splitlines(keepends=True)
    lines[slice(*bug["b_lines"])] = old[slice(*bug["a_lines"])]
    content = b"".join(lines)
    if hashlib.sha256(content).hexdigest() != bug["buggy_file_sha256"]:
        raise SystemExit(f"{bug['id']}: the rebuilt file is not the one that was recorded.")
    return content
