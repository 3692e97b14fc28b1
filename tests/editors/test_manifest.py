"""The extension's manifest and the protocol's page say what the server does."""

import json
import re
import runpy
from pathlib import Path

from greenloop.config import USER_ONLY, Settings, load_settings
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.server import COMMANDS

ROOT = Path(__file__).parents[2]
MANIFEST = json.loads((ROOT / "client-vscode" / "package.json").read_text("utf-8"))


def test_the_manifest_is_up_to_date():
    script = runpy.run_path(str(ROOT / "client-vscode" / "scripts" / "settings.py"))
    assert script["manifest"]() == MANIFEST, "Run python client-vscode/scripts/settings.py"


def test_the_server_takes_every_setting_of_the_manifest(tmp_path):
    listed = MANIFEST["contributes"]["configuration"][0]["properties"]
    defaults = {key.removeprefix("greenloop."): each["default"] for key, each in listed.items()}
    assert load_settings(tmp_path, user=defaults) == (Settings(), [])
    assert len(listed) == len(Settings.model_fields)
    assert sum(each["scope"] == "application" for each in listed.values()) == len(USER_ONLY)


def test_every_command_is_in_the_palette_and_documented_with_its_arguments():
    ours = {f"greenloop.{name}" for name in COMMANDS}
    assert ours <= {each["command"] for each in MANIFEST["contributes"]["commands"]}
    page = (ROOT / "docs" / "protocol.md").read_text("utf-8")
    assert set(re.findall(r"^\| `(greenloop\.\w+)`", page, re.MULTILINE)) == ours
    assert [name for name in Arguments.model_fields if f"`{name}`" not in page] == []
