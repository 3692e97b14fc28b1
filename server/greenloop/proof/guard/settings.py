"""Objects when a patch reconfigures or silences one of the checks."""

import io
import posixpath
import re
import tokenize
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from greenloop.core.edits import Change
from greenloop.proof.guard.objection import Objection, Objections
from greenloop.workspace.text import source_of
from greenloop.workspace.tool_config import read_table

_TESTING = r"pytest|greenloop"
_LINTING = r"ruff|mypy|(based)?pyright|pylint|flake8|ty|pyrefly"
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini")
_OWN_FILE = re.compile(rf"\.?({_TESTING}|{_LINTING})(\.ini|\.toml|config\.json|rc|)")
_MAY_GROW = re.compile(r"pytest.*\.markers|ruff.*\.extend-select")
_SILENCER = re.compile(
    r"#\s*(?:(?:ruff|flake8)\s*:\s*)?noqa\b(?::[\w, ]*)?|#\s*(?:type|pyright|ty)\s*:\s*ignore\S*"
    r"|#\s*(?:ruff|pylint|isort|pyrefly)\s*:\s*(?:disable|ignore|file-ignore|skip|off)\S*"
    r"|#\s*(?:mypy|pyright)\s*:\s*(?!strict\b)\S+",
    re.IGNORECASE,
)
_OTHER_SILENCER = re.compile(
    r"(?://|/\*|#)\s*(@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable\S*|biome-ignore"
    r"|nolint\S*|lint:(?:file-)?ignore|go:build ignore|shellcheck disable\S*|NOLINT\S*)"
)


def is_settings_file(path: str) -> bool:
    """One that holds nothing but a check's settings."""
    name = posixpath.basename(path)
    return bool(_OWN_FILE.fullmatch(name)) and ("." in name or name.endswith("rc"))


def settings_objections(change: Change, may_silence: bool) -> Objections:
    name = posixpath.basename(change.path)
    if name not in _SHARED and not is_settings_file(name):
        return
    text = source_of(change.after)
    old, new = _settings(name, source_of(change.before)), _settings(name, text)
    # Even an empty file of pytest's or ruff's own takes the place of all other settings.
    if name not in _SHARED and (change.before is None) != (change.after is None):
        if not (may_silence and re.search(_LINTING, name)):
            yield Objection(change.path, 1, "adds or removes a file of the checks' settings")
        return
    for key in sorted({*old, *new}):
        was, now = old.get(key), new.get(key)
        grows = _MAY_GROW.fullmatch(key) or (re.fullmatch(r"ruff.*\.select", key) and was)
        if was == now or (grows and _items(was) <= _items(now)):
            continue
        if not (may_silence and re.match(_LINTING, key)):
            place = re.search(rf"^\W*{re.escape(key.rpartition('.')[2])}\b", text, re.MULTILINE)
            line = text.count("\n", 0, place.end()) + 1 if place else 1
            yield Objection(change.path, line, f"changes the checks' own settings ({key})")


def _items(value: object) -> set[str]:
    if isinstance(value, list):
        return set(map(str, value))
    return {str(value)} if value else set()


def _settings(name: str, text: str) -> dict[str, object]:
    """The checks' settings in a file, by dotted key, starting with the tool."""
    own, data = _OWN_FILE.fullmatch(name), text.encode("utf-8", "surrogateescape")
    whole = read_table(data, name)
    if whole is None:  # It is malformed or in another format, so any change to it counts.
        return {own[1] if own else "pytest": text}
    if not name.endswith(".toml"):
        whole = {
            section.removeprefix("tool:"): {k: v.strip().split("\n") for k, v in values.items()}
            for section, values in whole.items()
        }
    tools: Mapping[str, object] = whole
    if own:
        tools = {own[1]: whole}
    elif name.endswith(".toml"):
        plugins = read_table(data, name, "project", "entry-points", "pytest11")
        tools = {**(read_table(data, name, "tool") or {}), "pytest11": plugins}
    ours = re.compile(rf"({_TESTING}|{_LINTING})(\W.*|11)?")
    return dict(_flat({tool: table for tool, table in tools.items() if ours.fullmatch(tool)}, ""))


def _flat(value: object, key: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and (value or not key):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}".lstrip("."))
    elif value not in (None, {}):
        yield key, value


def silencers(changes: Sequence[Change]) -> Objections:
    """One may move with its line, or stay on a line that is edited; it may not go to another."""
    before = [each for change in changes for each in _silencers(change.path, change.before)]
    after = [each for change in changes for each in _silencers(change.path, change.after)]
    unmoved = Counter((word, code) for _, _, word, code in before)
    fresh = []
    for each in after:
        unmoved[each[2:]] -= 1
        if unmoved[each[2:]] < 0:
            fresh.append(each)
    bare = {line.strip() for change in changes for line in source_of(change.before).split("\n")}
    spare = Counter(word for word, _ in unmoved.elements())
    for path, line, word, code in fresh:
        spare[word] -= 1
        if spare[word] < 0 or (code and code in bare):
            yield Objection(path, line, "silences a checker instead of removing the cause")


def _silencers(path: str, data: bytes | None) -> Iterator[tuple[str, int, str, str]]:
    """Each with its place, and the code on its line."""
    text = "" if path.endswith((".md", ".rst", ".txt")) else source_of(data)
    if not path.endswith((".py", ".pyi")):
        for number, line in enumerate(text.split("\n"), 1):
            if found := _OTHER_SILENCER.search(line):
                yield path, number, found[1], line[: found.start()].strip()
        return
    if not _SILENCER.search(text):
        return
    try:
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        comments = [(*t.start, t.string) for t in tokens if t.type == tokenize.COMMENT]
    except (tokenize.TokenError, SyntaxError, ValueError):
        comments = [(number, 0, line) for number, line in enumerate(text.split("\n"), 1)]
    lines = text.split("\n")
    for number, column, comment in comments:
        for word in _SILENCER.findall(comment):
            yield path, number, "".join(word.split()), lines[number - 1][:column].strip()
