"""What an external agent keeps of the user's: its own folders, variables and endpoint."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from greenloop.config import Command
from greenloop.runner.workshop import Workshop

_OWN_FOLDERS = (".{}", ".{}.*", ".config/{}", ".cache/{}", ".local/share/{}", ".local/state/{}")
_FOR_A_MODEL = re.compile(r"ANTHROPIC_.*|.*_API_KEY")
_ENDPOINT = re.compile(r".*(_PROXY|OPENAI_BASE_URL)", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"\w[\w-]*")
_PORT = re.compile(r"(?:https?|socks\w*)://[^/\s]*:(\d{1,5})\b")


def enclosed(
    name: str, own: Command, arguments: Sequence[str], workshop: Workshop, *ports: int
) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment. With `ports`, other local servers are shut to it."""
    names = [name, Path(arguments[0]).stem, *(["claude"] if name == "claude-code" else [])]
    names = list(filter(_PLAIN_NAME.fullmatch, names))
    prefixes = tuple(f"{each.upper().replace('-', '_')}_" for each in names)
    its = [each for each in os.environ if each.startswith(prefixes) or _FOR_A_MODEL.fullmatch(each)]
    env = workshop.variables(own.env, {*its, *own.env, *own.allow_env})

    patterns = [pattern.format(each) for each in names for pattern in _OWN_FOLDERS]
    opened = [path for pattern in patterns for path in Path.home().glob(pattern)]
    opened += [Path.home() / Path(each).expanduser() for each in own.allow_paths]
    homes = (env.get(prefix + ending) for prefix in prefixes for ending in ("HOME", "CONFIG_DIR"))
    opened += map(Path, filter(None, homes))
    # Its model or its proxy may be on this machine.
    endpoints = (env[key] for key in env if key in (*its, *own.env) or _ENDPOINT.fullmatch(key))
    known = [*ports, *own.allow_ports, *map(int, _PORT.findall(" ".join(endpoints)))]
    return workshop.enclose(arguments, env, opened, known if ports else None)
