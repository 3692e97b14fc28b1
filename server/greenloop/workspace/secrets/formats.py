"""Takes the values out of a file of secrets or settings, whatever its format."""

import ast
import contextlib
import functools
import json
import os
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from greenloop.source.syntax import parse
from greenloop.workspace.secrets.names import ENV_FILE, SECRET_NAME, URL_PASSWORD, random_words
from greenloop.workspace.secrets.variables import read_env_file
from greenloop.workspace.text import is_binary, read_text

_SHORTEST_VARIABLE = 8  # The environment has many a flag under a name such as `AUTH_RETRIES`.
_LONGEST_RAW_KEY = 256
_PUBLIC_BLOCK = re.compile(r"-----BEGIN ([A-Z ]*(?:CERTIFICATE|PUBLIC KEY))-----[^-]*-----END \1-+")
_ASSIGNMENT = re.compile(r"""[\s#;-]*(?:export )?["']?([^\s="']+?)["']?\s*(?:=|:\s)\s*(.*)""")
_INNER_PAIR = re.compile(r"\b(\w{1,40})=([^\s;&\"']+)")
_QUOTED = re.compile(r"\"([^\"]*)\"|'([^']*)'|>([^<>]+)</")
_COMMENT = re.compile(r"\s[#;].*")
_URL_USER = re.compile(r"https?://([^/\s:@]+)[:@](?:[^/\s@]*@|(?<=@))")
_PASSWORD = "password"  # This stands for the key where a value's place says what it is.

Pair = tuple[str, str]  # A key and its value.


class Secret(NamedTuple):
    value: str
    is_credential: bool  # Its key or its place says so. Any other value may be a mere setting.


def secrets_of_environment(env: Mapping[str, str]) -> set[Secret]:
    found = secrets_of_pairs(env.items())
    return {each for each in found if each.is_credential and len(each.value) >= _SHORTEST_VARIABLE}


def secrets_of_pairs(pairs: Iterable[Pair]) -> set[Secret]:
    found = set()
    for key, value in pairs:
        inner = [pair for pair in _INNER_PAIR.findall(value) if _is_a_credential(pair[0])]
        for name, text in ((key, value.strip()), *inner, *_in_urls(value)):
            if text and not _is_a_path(text):
                found.add(Secret(text, _is_a_credential(name)))
    return found


@functools.lru_cache(maxsize=512)
def secrets_of_file(path: str, data: bytes) -> frozenset[Secret]:
    if is_binary(data):
        raw = (repr(data)[2:-1], data.hex()) if len(data) <= _LONGEST_RAW_KEY else ()
        return frozenset(Secret(each, True) for each in raw)
    name, text = posixpath.basename(path).lower(), _PUBLIC_BLOCK.sub("", read_text(data, path))
    if name == "config" and ".git/" in path:  # All else in it, such as a branch, is no secret.
        headers = re.findall(r"(?i)extraheader\s*=.*?(\S+?)\"?\s*$", text, re.MULTILINE)
        return frozenset(secrets_of_pairs([*_in_urls(text), *((_PASSWORD, h) for h in headers)]))
    try:
        pairs = list(_parsed(name, text))
    except (ValueError, RecursionError):
        pairs = list(_by_line(text))
    # This also finds a key that is commented out, or that stands where no parser looks.
    pairs += [("", word) for word in random_words(text) if not name.endswith(".py")]
    return frozenset(secrets_of_pairs(pairs))


def _is_a_credential(key: str) -> bool:
    words = re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", key)
    return bool(SECRET_NAME.search(words) or re.search(r"(?i)(^|_)PIN$", words))


def _is_a_path(value: str) -> bool:
    """A token may begin with a slash too, but then it leads into no folder that is there."""
    top = "/".join(value.split("/")[:2])
    return len(top) > 1 and top.startswith("/") and os.path.isdir(top)


def _in_urls(text: str) -> Iterator[Pair]:
    tokens = filter(random_words, _URL_USER.findall(text))  # GitHub takes one as the user's name.
    for found in (*URL_PASSWORD.findall(text), *tokens):
        yield from ((_PASSWORD, found), (_PASSWORD, unquote(found)))


def _parsed(name: str, text: str) -> Iterator[Pair]:
    if name.endswith(".py"):
        if (tree := parse(text)) is None:
            raise ValueError(name)
        yield from _constants("", tree)
    elif name.endswith((".json", ".tfstate")):
        yield from _leaves("", json.loads(text))
    elif name.endswith(".toml"):
        yield from _leaves("", tomllib.loads(text))
    elif name.endswith((".yaml", ".yml")):
        yield from _yaml(text)
    elif name.endswith("netrc"):
        pairs = re.findall(r"\b(machine|login|account|password)\s+(\"[^\"]*\"|\S+)", text)
        yield from ((key, value.strip('"')) for key, value in pairs)
    elif "pgpass" in name:
        for row in text.splitlines():
            *others, password = re.split(r"(?<!\\):", row, maxsplit=4)
            yield from (("", each) for each in others)
            yield _PASSWORD, re.sub(r"\\(.)", r"\1", password)
    else:
        if ENV_FILE.fullmatch(name):
            yield from read_env_file(text.encode("utf-8", "replace")).items()
        yield from _by_line(text)


def _by_line(text: str) -> Iterator[Pair]:
    """For INI, shell, keys, plain text, and any file that its own parser refuses."""
    for line in map(str.strip, text.splitlines()):
        match = _ASSIGNMENT.fullmatch(line)
        key, value = (match[1], match[2]) if match else (_PASSWORD, line)
        is_a_heading = re.fullmatch(r"\[.*\]|-----.*", line)
        if not match and (line.startswith(("# ", "; ")) or is_a_heading):
            continue
        yield from ((key, "".join(each)) for each in _QUOTED.findall(value))
        if not value.startswith(("'", '"', "<")):
            yield from ((key, value), (key, _COMMENT.sub("", value)))
        if not match:  # Such as `user:password`, or `user password`.
            yield "", re.split(r"[\s:]", line)[-1]
        elif not re.search(r"\s", line) and line == text.strip() and not key.isupper():
            yield _PASSWORD, line  # A lone password may have an equals sign in it.


def _leaves(key: str, value: object) -> Iterator[Pair]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(str(name), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(key, inner)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield key, str(value)
        with contextlib.suppress(ValueError):
            if str(value).startswith("{"):
                yield from _leaves(key, json.loads(str(value)))


def _yaml(text: str) -> Iterator[Pair]:
    import yaml  # It is slow to import, and few projects need it here.

    # Events take any tag, and do not expand aliases, which can be made to go on without end.
    key, line = "", -1
    try:
        events = list(yaml.parse(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    for event in events:
        if isinstance(event, yaml.ScalarEvent) and event.end_mark and event.start_mark:
            if text.startswith(":", event.end_mark.index):
                key, line = event.value, event.start_mark.line
            else:
                yield key if event.start_mark.line <= line + 1 else "", event.value


def _constants(key: str, node: ast.AST) -> Iterator[Pair]:
    """Docstrings, keys and the words of an error are no values, and a failure needs the last."""
    match node:
        case ast.Constant(value=str() as value):
            yield key, value
        case ast.Constant(value=bytes() as data):
            yield key, repr(data)[2:-1]
        case ast.Constant(value=int() as number) if not isinstance(number, bool):
            if _is_a_credential(key):
                yield key, str(number)
        case ast.Raise() | ast.Expr(value=ast.Constant()):
            pass
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) if node.value:
            yield from _constants(ast.unparse(target), node.value)
        case ast.keyword(arg=str() as name) | ast.FunctionDef(name=name):
            for child in ast.iter_child_nodes(node):
                yield from _constants(name, child)
        case ast.Dict():
            for label, inner in zip(node.keys, node.values, strict=True):
                yield from _constants(ast.unparse(label) if label else key, inner)
        case ast.Subscript():
            yield from _constants(key, node.value)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _constants(key, child)
