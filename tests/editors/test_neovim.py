"""Headless Neovim, with the very configuration that docs/editors.md gives."""

import os
import re
import subprocess
from pathlib import Path

from support.programs import need
from support.projects import GOOD

HERE = Path(__file__).parent


def test_save_diagnostic_code_action_fixed(sample, tmp_path):
    manual = (HERE.parents[1] / "docs" / "editors.md").read_text("utf-8")
    configuration = "".join(re.findall(r"```lua\n(.*?)```", manual, re.DOTALL))
    (tmp_path / "init.lua").write_text(configuration)
    source = GOOD.replace("return", "return '😀' and")
    sample.ages(source).write({"pyproject.toml": ""})
    folders = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("STATE", "CACHE", "DATA")}

    start = ["--clean", "-n", "--headless", "-u", tmp_path / "init.lua"]
    done = subprocess.run(
        [need("nvim"), *start, "-l", HERE / "save_and_fix.lua"],
        cwd=sample.root,
        env={**os.environ, **folders},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "Applied. Not yet saved: ages.py" in done.stderr
    assert sample.read("ages.py") == source
