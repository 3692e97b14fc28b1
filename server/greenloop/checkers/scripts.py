"""Reads the commands in a project's hooks, task runners, shell scripts and CI. It runs none."""

import ast
import contextlib
import functools
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from greenloop.source.syntax import last_name, parse_or_empty
from greenloop.workspace.tool_config import read_table

HOOKS_FILE = ".pre-commit-config.yaml"
# Any other hook runs the program that it is named after.
_HOOKS = {"ruff": "ruff check", "ruff-check": "ruff check", "ruff-format": "ruff format"}
_HOOKS |= {"black-jupyter": "black", "ty": "ty check", "ty-check": "ty check"}
_COMMAND_KEYS = re.compile(r"commands\w*|cmds?|command|run|scripts?|tasks|entry|bash")
_NOT_COMMAND_KEYS = re.compile(r"project|name|desc\w*|help|dep\w*|extras|(before|after)_script")
_VARIABLE = re.compile(r"\$\{?\{ *([\w.]+) *\}\}?|\$\((\w+)\)|\$(\w+)|\{\{ *\.?(\w+) *\}\}")
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:export +)?(\w+) *[:?]?= *(.*)")
_EXTRA_ARGUMENTS = re.compile(r"\{(?:pos)?args(?::([^{}]*))?\}|\$\{?[@*]\}?")
_TOX_ROOT = re.compile(r"\{tox_?(inidir|root)\}")
_CONTINUATION = re.compile(r"\\\r?\n")

Filters = tuple[tuple[re.Pattern[str], re.Pattern[str]], ...]  # A hook's `files` and `exclude`.
_Script = tuple[str, str]  # The folder in which it starts, and its text.


class Command(NamedTuple):
    folder: str
    words: Sequence[str]
    filters: Filters = ()  # They choose the files that a hook is given, if it is given any.


def commands_in(file: str, text: str) -> Iterator[Command]:
    if file.endswith(HOOKS_FILE):
        with contextlib.suppress(AttributeError, LookupError, TypeError, re.error):
            yield from _hooks(_yaml(text))
        return
    variables = {name: value.strip().strip("\"'") for name, value in _ASSIGNMENT.findall(text)}
    for folder, script in _scripts(file, text):
        yield from _shell(script, variables, _TOX_ROOT.sub(".", folder))


def _hooks(settings: Any) -> Iterator[Command]:
    for repository in settings["repos"]:
        for hook in repository.get("hooks", ()):
            if hook.get("stages") == ["manual"]:
                continue
            arguments = hook.get("args")
            if arguments is None and "mirrors-mypy" in repository["repo"]:
                arguments = ["--ignore-missing-imports", "--scripts-are-modules"]
            filters = tuple(
                (re.compile(table.get("files", "")), re.compile(table.get("exclude", "^$")))
                for table in (settings, hook)
            )
            entry = hook.get("entry") or _HOOKS.get(hook["id"], hook["id"])
            for folder, words, _ in _shell(entry, {}, ""):
                gets_files = hook.get("pass_filenames", True) and not folder
                words = [*words, *map(str, arguments or ())]
                yield Command(folder, words, filters if gets_files else ())


def _scripts(file: str, text: str) -> Iterator[_Script]:
    if file.endswith(".py"):
        yield from _nox_calls(text)
    elif file.endswith((".toml", ".ini")):
        yield from _within(read_table(text.encode("utf-8", "replace"), file))
    elif file.endswith((".yml", ".yaml")):
        yield from _within(_yaml(text))
    elif file.lower().endswith("file"):  # Each line of a recipe has a shell of its own.
        for line in re.findall(r"(?m)^[ \t]+(.*)", _CONTINUATION.sub(" ", text)):
            yield "", line
    else:
        yield "", text


@functools.lru_cache(maxsize=32)
def _yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None


def _within(
    value: Any, is_command: bool = False, folder: str = "", depth: int = 0
) -> Iterator[_Script]:
    """The scripts in a file of settings, which lie under keys such as `run` and `scripts`."""
    if depth > 12:  # YAML's aliases can form a ring.
        return
    if isinstance(value, dict):
        with contextlib.suppress(LookupError, TypeError):
            folder = str(value["defaults"]["run"]["working-directory"])
        for key in ("working-directory", "changedir", "change_dir", "cwd", "dir"):
            folder = value[key] if isinstance(value.get(key), str) else folder
        if "/ruff-action@" in str(value.get("uses")):  # GitHub's step for ruff.
            given = value["with"] if isinstance(value.get("with"), dict) else {}
            yield "", f"ruff {given.get('args', 'check')} {given.get('src', '')}"
        for key, inner in value.items():
            if not _NOT_COMMAND_KEYS.fullmatch(str(key)):
                holds = is_command or bool(_COMMAND_KEYS.fullmatch(str(key)))
                yield from _within(inner, holds, folder, depth + 1)
    elif isinstance(value, list):
        has_spaces = any(isinstance(each, str) and " " in each for each in value)
        if is_command and value and isinstance(value[0], str) and not has_spaces:
            yield folder, shlex.join(word for each in value for word in _tox_words(each))
        else:
            for inner in value:
                yield from _within(inner, is_command, folder, depth + 1)
    elif is_command and isinstance(value, str):
        yield folder, re.sub(r"(?m)^[\w,!-]+: ", "", value)  # That takes away tox's conditions.


def _tox_words(word: object) -> list[str]:
    """In a command that is given word by word, a table stands for the user's own arguments."""
    if not isinstance(word, dict):
        return [str(word)]
    default = word.get("default")
    return list(map(str, default)) if isinstance(default, list) else []


def _nox_calls(text: str) -> Iterator[_Script]:
    nodes = list(ast.walk(parse_or_empty(text)))
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    named = {last_name(node.targets[0]): node.value for node in assignments}

    def words(node: ast.AST, depth: int = 0) -> list[str]:
        match node:
            case ast.Constant(value=str(word)):
                return [word]
            case ast.Attribute(attr="posargs"):
                return []
            case ast.Name(id=name) if name in named and depth < 5:
                return words(named[name], depth + 1)
            case ast.Starred() | ast.List() | ast.Tuple() | ast.BoolOp():
                inner = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
                return [word for each in inner for word in words(each, depth)]
        return ["$unknown"]

    for node in nodes:
        if isinstance(node, ast.Call) and last_name(node.func) == "run":
            yield "", shlex.join(word for argument in node.args for word in words(argument))


def _shell(script: str, variables: Mapping[str, str], folder: str) -> Iterator[Command]:
    script = _TOX_ROOT.sub(".", _EXTRA_ARGUMENTS.sub(r"\1", _CONTINUATION.sub(" ", script)))
    for _ in range(2):  # A value may hold another variable.
        script = _VARIABLE.sub(lambda use: variables.get(use[use.lastindex or 0], use[0]), script)
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;<>")
        lexer.whitespace_split = True
        words: list[str] = []
        with contextlib.suppress(ValueError):  # A quotation that goes on in the next line.
            for word in (*filter(None, lexer), ";"):
                if word.strip("&|;<>"):
                    words.append(word)
                    continue
                if len(words) == 2 and words[0].lstrip("@(") == "cd":
                    # A script that works out where to go most often goes to the project's top.
                    folder = folder if "$" in words[1] else posixpath.join(folder, words[1])
                elif words[-2:-1] == ["-c"] and words[0] in ("sh", "bash"):
                    yield from _shell(words[-1], variables, folder)
                else:
                    yield Command(folder, words)
                words = []
