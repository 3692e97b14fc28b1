"""Shell completion, made from the command line's own grammar."""

import argparse

import shtab

_PATHS = {"DIR": shtab.DIRECTORY, **dict.fromkeys(("PATH", "PATCH", "FILE", "TARGET"), shtab.FILE)}


def script(parser: argparse.ArgumentParser, shell: str) -> str:
    _mark_paths(parser)
    return shtab.complete(parser, shell)


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _mark_paths(command)
        elif action.metavar in _PATHS:
            action.complete = _PATHS[str(action.metavar)]  # type: ignore[attr-defined]
