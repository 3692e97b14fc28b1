"""Rewrites the table at the end of docs/settings.md from the code."""

import json
from pathlib import Path

from greenloop.config import USER_ONLY, Settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
HEADER = "| Setting | Default | Meaning |\n|---|---|---|\n"


def page() -> str:
    rows = []
    for name, field in Settings.model_fields.items():
        default = "" if field.default in (None, "", (), {}) else f"`{json.dumps(field.default)}`"
        rows.append(f"| `{name}`{' †' * (name in USER_ONLY)} | {default} | {field.description} |\n")
    return PAGE.read_text("utf-8").partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
