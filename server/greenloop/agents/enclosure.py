"""Confines an external agent as tests are, but leaves it the network and its own credentials."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from greenloop.config import Command
from greenloop.runner.confinement import Enclosure, confinement, credentials
from greenloop.workspace.secrets import without_secrets

_OWN_FOLDERS = (".{}", ".{}.*", ".config/{}", ".cache/{}", ".local/share/{}", ".local/state/{}")
_FOR_A_MODEL = re.compile(r"ANTHROPIC_.*|.*_API_KEY")
_PLAIN_NAME = re.compile(r"\w[\w-]*")


def enclosed(
    name: str,
    command: Command,
    arguments: Sequence[str],
    env: dict[str, str],
    sandbox: Path,
    temporary: Path,
    hidden: Sequence[Path],
) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment with which to start it."""
    names = [each for each in (name, Path(arguments[0]).stem) if _PLAIN_NAME.fullmatch(each)]
    prefixes = tuple(f"{each.upper().replace('-', '_')}_" for each in names)
    own = [each for each in env if each.startswith(prefixes) or _FOR_A_MODEL.fullmatch(each)]
    env = without_secrets(env, os.environ, {*own, *command.env, *command.allow_env})

    patterns = [pattern.format(each) for each in names for pattern in _OWN_FOLDERS]
    opened = [path for pattern in patterns for path in Path.home().glob(pattern)]
    opened += [Path.home() / Path(each).expanduser() for each in command.allow_paths]
    tool = confinement().tool
    assert tool is not None
    enclosure = Enclosure(
        tool,
        copy=sandbox,
        root=sandbox,
        temporary=temporary,
        network=True,
        granted=[path.resolve() for path in opened],
        hidden=[*credentials(has_servers=False), *hidden],
    )
    return [*enclosure.wrapper(), *arguments], env | enclosure.variables
