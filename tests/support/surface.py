"""Describes the public surface as lines of text, so that two releases can be compared."""

import inspect
import typing

from pydantic import BaseModel

import greenloop
from greenloop.cli.main import parser
from greenloop.config import Settings
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.server import COMMANDS


def python_names():
    """The names in `__all__`, and every value that can be reached through their fields."""
    seen = set()
    for name in greenloop.__all__:
        yield f"python {name}"
        thing = getattr(greenloop, name)
        if inspect.isfunction(thing):
            yield from _parameters(f"python {name}", thing)
        elif issubclass(thing, BaseModel):
            yield from _fields("python", thing, seen)
        else:
            for method, function in vars(thing).items():
                if inspect.isfunction(function) and not method.startswith("_"):
                    yield from _parameters(f"python {name}.{method}", function)


def _parameters(prefix, function):
    yield f"{prefix} is {'async' if inspect.iscoroutinefunction(function) else 'sync'}"
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else position
        yield f"{prefix}({place}: {parameter.replace(annotation=parameter.empty)})"


def _fields(prefix, model, seen):
    if model in seen:
        return
    seen.add(model)
    for name, field in model.model_fields.items():
        line = f"{prefix} {model.__name__}.{name}"
        yield line
        if not field.is_required():
            yield f"{line} is optional"
        for inner in _types_in(field.annotation):
            if isinstance(inner, str):
                yield f"{line} may be {inner}"
            elif inspect.isclass(inner) and issubclass(inner, BaseModel):
                yield from _fields(prefix, inner, seen)
    for name, member in vars(model).items():
        is_member = isinstance(member, property) or inspect.isfunction(member)
        if is_member and not name.startswith("_"):
            yield f"{prefix} {model.__name__}.{name}"


def _types_in(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _types_in(argument)


def command_line():
    for name, command in parser()._subparsers._group_actions[0].choices.items():
        yield f"cli {name}"
        for action in command._actions:
            for spelling in action.option_strings or [action.metavar or action.dest]:
                yield f"cli {name} {spelling} nargs={action.nargs}"


def settings():
    yield from _fields("setting", Settings, set())
    for name, value in Settings().model_dump(mode="json").items():
        yield f"setting Settings.{name} defaults to {value}"


def lsp_commands():
    yield from (f"lsp greenloop.{name}" for name in COMMANDS)
    yield from _fields("lsp", Arguments, set())


def keys(prefix, value):
    """The path to every key in a JSON value. Trees repeat, so their depth is not recorded."""
    if isinstance(value, list):
        for each in value:
            yield from keys(prefix, each)
    elif isinstance(value, dict):
        for key, inner in value.items():
            path = prefix if prefix.endswith(f".{key}") else f"{prefix}.{key}"
            yield path
            yield from keys(path, inner)
