"""Writes the server's settings, and its version, into package.json. Run it when they change."""

import json
import re
from pathlib import Path
from typing import Any

from greenloop import __version__
from greenloop.config import USER_ONLY, Settings

MANIFEST = Path(__file__).parent.parent / "package.json"


def camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """VS Code follows no `$ref` in a manifest, and draws a field for a list of types only."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    plain = {
        k: _inlined(v, definitions) for k, v in schema.items() if k not in ("title", "user_only")
    }
    if options := plain.pop("anyOf", None):
        plain = {**options[0], **plain, "type": [each["type"] for each in options]}
    return plain


def properties() -> dict[str, Any]:
    schema, found = Settings.model_json_schema(), {}
    for order, (name, field) in enumerate(schema["properties"].items()):
        setting = _inlined(field, schema.get("$defs", {}))
        setting["markdownDescription"] = setting.pop("description")
        scope = "application" if name in USER_ONLY else "resource"
        found[f"greenloop.{camel(name)}"] = {**setting, "scope": scope, "order": order}
    return found


def manifest() -> dict[str, Any]:
    content: dict[str, Any] = json.loads(MANIFEST.read_text("utf-8"))
    content["version"] = __version__
    content["contributes"]["configuration"][0]["properties"] = properties()
    return content


if __name__ == "__main__":
    MANIFEST.write_text(json.dumps(manifest(), indent=2, ensure_ascii=False) + "\n", "utf-8")
