"""Rewrites the table at the end of docs/settings.md, and the JSON schema, from the code."""

import json
from pathlib import Path

from greenloop.config import USER_ONLY, Settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
SCHEMA = PAGE.with_name("settings.schema.json")
HEADER = "| Setting | Default | Meaning |\n|---|---|---|\n"


def page() -> str:
    rows = []
    for name, field in Settings.model_fields.items():
        default = "" if field.default in (None, "", (), {}) else f"`{json.dumps(field.default)}`"
        rows.append(f"| `{name}`{' †' * (name in USER_ONLY)} | {default} | {field.description} |\n")
    return PAGE.read_text("utf-8").partition(HEADER)[0] + HEADER + "".join(rows)


def schema() -> str:
    content = Settings.model_json_schema()
    for name in USER_ONLY:
        setting = content["properties"][name]
        del setting["user_only"]
        setting["description"] += " No file in a workspace can set it."
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "greenloop"}
    return json.dumps(head | content | head, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
    SCHEMA.write_text(schema(), "utf-8")
