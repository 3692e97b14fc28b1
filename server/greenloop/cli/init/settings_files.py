"""The kinds of file that `init` edits. Each takes text with LF line ends, and raises ValueError."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import tomlkit
import yaml
from tomlkit.items import InlineTable

from greenloop.cli.init import json_text
from greenloop.cli.init.json_text import Node

NAME = "greenloop"
OUR_HOOK = re.compile(r"""\bgreenloop(\.exe)?['"]? hook\b""")


class SettingsFile(Protocol):
    @property
    def path(self) -> str: ...

    def with_ours(self, text: str) -> str:
        """An entry of ours that is there already stays, however the user has edited it."""

    def without_ours(self, text: str) -> str:
        """The containers that this leaves empty go too."""


def _find(text: str, *keys: str, kind: type = dict) -> Node | None:
    node = json_text.parse(text) if text.strip() else None
    for depth, key in enumerate((*keys, None)):
        wanted = dict if key else kind
        if node and not isinstance(node.value, wanted):
            what = "an object" if wanted is dict else "a list"
            raise ValueError(f"{'.'.join(keys[:depth]) or 'it'} is not {what}")
        if node and key:
            node = node.child(key)
    return node


def _with_member(text: str, *keys: str, value: object) -> str:
    """The objects on the way to it are made too."""
    *above, key = keys
    text = text if text.strip() else "{}\n"
    parent = _find(text, *above)
    if parent is None:
        return _with_member(text, *above, value={key: value})
    return text if parent.child(key) else json_text.appended(text, parent, key, value)


def _without_member(text: str, *keys: str) -> str:
    *above, key = keys
    parent = _find(text, *above)
    if parent is None or (child := parent.child(key)) is None:
        return text
    if above and len(parent.children) == 1:
        return _without_member(text, *above)
    return json_text.without(text, parent, child)


@dataclass(frozen=True)
class ServersFile:
    path: str
    key: str
    server: Mapping[str, object]

    def with_ours(self, text: str) -> str:
        return _with_member(text, self.key, NAME, value=self.server)

    def without_ours(self, text: str) -> str:
        return _without_member(text, self.key, NAME)


@dataclass(frozen=True)
class HooksFile:
    path: str
    hooks: Mapping[str, Mapping[str, object]]  # By event.
    header: Mapping[str, object] = field(default_factory=dict)  # What the format asks for besides.

    def with_ours(self, text: str) -> str:
        for key, value in self.header.items():
            text = _with_member(text, key, value=value)
        for event, hook in self.hooks.items():
            listed = _find(text, "hooks", event, kind=list)
            if listed is None:
                text = _with_member(text, "hooks", event, value=[hook])
            elif _our_hook(listed) is None:
                text = json_text.appended(text, listed, None, hook)
        return text

    def without_ours(self, text: str) -> str:
        """The header stays, since any other hooks need it."""
        for event in self.hooks:
            while (items := _find(text, "hooks", event, kind=list)) and (ours := _our_hook(items)):
                if ours[0] is items and len(items.children) == 1:
                    text = _without_member(text, "hooks", event)
                else:
                    text = json_text.without(text, *ours)
        return text


def _our_hook(listed: Node) -> tuple[Node, Node] | None:
    """A list, and its item that is ours alone. A group may hold the user's hooks too."""
    for item in listed.children:
        command, group = item.child("command"), item.child("hooks")
        if command and OUR_HOOK.search(str(command.value)):
            return listed, item
        if group and (found := _our_hook(group)):
            return found if len(group.children) > 1 else (listed, item)
    return None


@dataclass(frozen=True)
class CodexConfig:
    path: str
    server: Mapping[str, object]

    def with_ours(self, text: str) -> str:
        document = tomlkit.parse(text)
        servers = document.get("mcp_servers", {})
        if not isinstance(servers, dict):
            raise ValueError("mcp_servers is not a table")
        if NAME in servers:
            return text
        if isinstance(servers, InlineTable):
            servers[NAME] = dict(self.server)
            return tomlkit.dumps(document)
        # Put beside a dotted key, our table would take in the user's keys that follow.
        table = tomlkit.dumps({"mcp_servers": {NAME: dict(self.server)}})
        return text.removesuffix("\n") + "\n\n" * bool(text) + table

    def without_ours(self, text: str) -> str:
        document = tomlkit.parse(text)
        servers = document.get("mcp_servers")
        if not isinstance(servers, dict) or NAME not in servers:
            return text
        del servers[NAME]
        rest = tomlkit.dumps(document).rstrip("\n")
        return rest and f"{rest}\n"


@dataclass(frozen=True)
class PreCommitConfig:
    path: str
    repository: str  # An item of `repos`, as YAML.

    def with_ours(self, text: str) -> str:
        text += "\n" if text and not text.endswith("\n") else ""
        repos = _yaml_member(_yaml(text), "repos")
        if repos is None:
            text += f"repos:\n{textwrap.indent(self.repository, '  ')}"
            _yaml(text)  # Nothing may follow the mark that ends a document.
            return text
        if _our_repository(repos):
            return text
        start, end = repos.start_mark.index, repos.end_mark.index
        if not repos.value:
            return self.with_ours(text[: text.rfind("repos", 0, start)] + text[end:].lstrip("\n"))
        if not isinstance(repos, yaml.SequenceNode) or repos.flow_style:
            raise ValueError("repos is not a list with an item to a line")
        # It goes last, so that it judges the files as the formatters have left them.
        end = _lines_of(text, repos.value[-1]).stop
        new = textwrap.indent(self.repository, " " * repos.start_mark.column)
        return text[:end] + new + text[end:]

    def without_ours(self, text: str) -> str:
        repos = _yaml_member(_yaml(text), "repos")
        if repos is None or (ours := _our_repository(repos)) is None:
            return text
        lines = _lines_of(text, ours)
        before, after = text[: lines.start], text[lines.stop :]
        if ours in repos.value and len(repos.value) == 1:
            before = re.sub(r"(?m)^repos:", "repos: []", before)
        _yaml(before + after)
        return before + after


def _yaml(text: str) -> yaml.Node | None:
    try:
        top: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    if top is not None and (not isinstance(top, yaml.MappingNode) or top.flow_style):
        raise ValueError("it is not a mapping with a key to a line")
    return top


def _yaml_member(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _our_repository(repos: yaml.Node) -> yaml.Node | None:
    """Or only our hook, if its repository has others."""
    for repository in repos.value if isinstance(repos, yaml.SequenceNode) else ():
        hooks = _yaml_member(repository, "hooks")
        for hook in hooks.value if isinstance(hooks, yaml.SequenceNode) else ():
            name = _yaml_member(hook, "id")
            if hooks and name and name.value == NAME:
                found: yaml.Node = hook if len(hooks.value) > 1 else repository
                return found
    return None


def _lines_of(text: str, item: yaml.Node) -> range:
    """As offsets. The parser would count the comments after an item as its own."""
    last = item
    while isinstance(last, yaml.CollectionNode) and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
    # An alias has the place of its anchor, which lies further up.
    end = last.end_mark.index - 1
    if end < item.start_mark.index:
        end = len(text[: item.end_mark.index].rstrip("- \n"))
    return range(text.rfind("\n", 0, item.start_mark.index) + 1, (text + "\n").index("\n", end) + 1)


@dataclass(frozen=True)
class OwnFile:
    """A file that holds nothing but ours."""

    path: str
    content: str

    def with_ours(self, text: str) -> str:
        return text or self.content

    def without_ours(self, text: str) -> str:
        if text and text != self.content:
            raise ValueError("it has been edited since it was written")
        return ""
