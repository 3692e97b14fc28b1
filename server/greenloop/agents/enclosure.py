"""Confines an external agent as tests are, but leaves it the network and its own credentials."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from greenloop.config import Command
from greenloop.runner.confinement import Enclosure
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
    readable: Sequence[Path],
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
    named = [arguments[0], *command.command, *env.get("PATH", "").split(os.pathsep)]
    needed = [*readable, *map(Path, filter(os.path.isabs, named))]
    enclosure = Enclosure(
        sandbox, needed, [path.resolve() for path in opened], hidden, network=True
    )
    wrapper, temporary = enclosure.wrapper()
    return [*wrapper, *arguments], env | temporary
