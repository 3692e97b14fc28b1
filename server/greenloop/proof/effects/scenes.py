"""Cuts a test's record into scenes: each request that it makes, and all the rest."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from greenloop.proof.effects.sql import Statements
from greenloop.proof.effects.trees import parsed
from greenloop.runner.launch import Launch

UNSEEN = "…"  # The probe gives this for an object that it may not look into.
# These follow from the body or from the clock.
_IDLE_HEADERS = re.compile(r"date|etag|expires|last-modified|content-length|.*(time|timing).*")
# These tell of the code's place or of the run, and not of what the program does.
_ACCIDENTS = re.compile(
    r"(?<= at )0x[0-9a-fA-F]+|(?<=\.py:)\d+|(?<=pytest-)\d+|(?<=expires=)[^;]+"
    r"|(?<=Traceback \(most recent call last\):)(?s:.*)|(?<=Exception Location:)(?s:.*)",
    re.IGNORECASE,
)


@dataclass
class Scene:
    request: str = ""  # Its method and path. It is empty for the test's own code.
    route: str = ""
    framework: str = ""
    step: int = 0
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None
    statements: Statements = field(default_factory=Statements)
    sent: dict[str, list[Any]] = field(default_factory=lambda: {"mail": [], "outgoing": []})
    said: set[tuple[str, str, str]] = field(default_factory=set)  # A border, a level and a text.
    files: dict[str, Any] = field(default_factory=dict)
    function: str = ""  # The changed one that it entered last.


@dataclass
class Record:
    own: Scene = field(default_factory=Scene)
    requests: list[Scene] = field(default_factory=list)
    # By function: the arguments of each call, and the results by the call's number.
    calls: dict[str, list[dict[str, str]]] = field(default_factory=lambda: defaultdict(list))
    results: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))


def shows_something(text: str) -> bool:
    """A call of whose result nothing can be seen is no comparison."""
    entries = json.loads(text or "[]")
    return any(v[1] != UNSEEN if kind == "result" else kind != "call" for kind, _, v in entries)


def read_record(text: str, launch: Launch) -> Record:
    """Every text is masked here, before a comparison can cut a secret into pieces."""

    def clean(text: str) -> str:
        text = text.encode("utf-8", "replace").decode().replace(str(launch.temporary), "/tmp")
        return launch.presentable(_ACCIDENTS.sub("…", text))

    record = Record()
    scenes = [record.own]  # One request may be made while another is answered.
    for kind, name, value in json.loads(text or "[]"):
        scene = scenes[-1]
        if kind in ("query", "write"):
            scene.statements.add(name, _cleaned(value, clean))
        elif kind == "request":
            scenes.append(Scene(clean(name), framework=value["by"], step=value["step"]))
            record.requests.append(scenes[-1])
        elif kind == "response" and scene.request:
            _add_response(scenes.pop(), name, _cleaned(value, clean))
        elif kind in scene.sent:
            value = _cleaned(value, clean)
            scene.sent[kind].append(value | {"body": parsed(value["body"])})
        elif kind in ("log", "warning"):
            scene.said.add((kind, name, clean(value)))
        elif kind == "file":
            record.own.files[clean(name)] = parsed(clean(value))
        elif kind == "call":
            record.calls[name].append(_cleaned(value, clean))
            scene.function = record.own.function = name
        elif kind == "result":
            record.results[name][value[0]] = clean(value[1])
    return record


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(each, clean) for key, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, clean) for each in value]
    return clean(value) if isinstance(value, str) else value


def _add_response(scene: Scene, route: str, response: dict[str, Any]) -> None:
    scene.route, scene.status = route, response["status"]
    for name, value in response["headers"]:
        if name == "set-cookie":  # What a cookie holds is a secret. Its flags matter.
            cookie, _, rest = value.partition("=")
            name, value = f"{name} {cookie}", rest.partition(";")[2].strip()
        if not _IDLE_HEADERS.fullmatch(name):
            scene.headers[name] = value
    if scene.status < 500:  # A page of errors quotes the source.
        scene.body = parsed(response["body"], scene.headers.get("content-type", ""))
