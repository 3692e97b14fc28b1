"""The tools that change files."""

import re

from pydantic import Field

from greenloop.agents.tools.draft import Draft, Tool, listed
from greenloop.core.edits import Edit
from greenloop.core.errors import Refused
from greenloop.core.value import Value
from greenloop.core.words import count, some
from greenloop.workspace.diffs import keep_line_ends
from greenloop.workspace.replace import refuse_elision, replace_once
from greenloop.workspace.secrets import REDACTED
from greenloop.workspace.text import bare, decode, split_lines, with_line_end


class Replacement(Value):
    path: str
    old: str = Field(description="Text that occurs exactly once, without line numbers.")
    new: str


class EditFiles(Tool):
    """Makes replacements, in order, in any number of files. If one is refused, none is made."""

    replacements: tuple[Replacement, ...] = Field(min_length=1)

    async def run(self, draft: Draft) -> str:
        contents: dict[str, bytes] = {}
        for each in self.replacements:
            path = draft.editable(each.path)
            text = decode(contents[path] if path in contents else draft.textual(path), path)
            _refuse_redacted(each.new, text.text)
            contents[path] = text.encode(replace_once(text.text, each.old, each.new, path), path)
        return draft.write(contents)


class ReplaceAll(Tool):
    """Replaces every occurrence of a piece of text, as for a rename. It is not an expression."""

    old: str = Field(min_length=1)
    new: str
    pattern: str = Field(description="A glob for the files, such as *.py.")
    whole_word: bool = Field(description="Leave it alone where it is part of a longer name.")

    async def run(self, draft: Draft) -> str:
        wanted = re.escape(with_line_end(self.old))
        wanted = rf"(?<!\w){wanted}(?!\w)" if self.whole_word else wanted
        paths = draft.paths(self.pattern)
        holders = [path for path in paths if re.search(wanted, with_line_end(draft.text(path)))]
        outside = [path for path in holders if not draft.may_edit(path)]
        contents, rows = {}, []
        for path in filter(draft.may_edit, holders):
            text = decode(draft.textual(path), path)
            _refuse_redacted(self.new, text.text)
            new, times = re.subn(wanted, lambda _: self.new, with_line_end(text.text))
            contents[path] = text.encode(keep_line_ends(text.text, new), path)
            rows.append(f"{path}: {count(times, 'time')}")
        left = f"It is still in {some(outside, 20)}, outside this task." if outside else ""
        if not contents:
            raise Refused(left or "No file has that text.")
        return "\n".join(filter(None, (draft.write(contents), listed(rows, 80), left)))


class WriteFile(Tool):
    """Creates a file with this whole content. To change a file, prefer edit_files."""

    path: str
    content: str

    async def run(self, draft: Draft) -> str:
        path = draft.editable(self.path)
        old = decode(draft.files.read(path) or draft.workbench.read(path) or b"", path)
        refuse_elision(old.text, self.content, path)
        _refuse_redacted(self.content, old.text)
        new = keep_line_ends(old.text, self.content) if old.text else self.content
        return draft.write({path: old.encode(new, path)})


class MoveBlock(Tool):
    """Moves whole lines, as they are, within a file or to another, which may be new."""

    path: str
    first: int
    last: int
    to: str
    after: int = Field(
        description="The line of `to`, as it is now, that they follow. 0 is the top."
    )

    async def run(self, draft: Draft) -> str:
        source, target = draft.editable(self.path), draft.editable(self.to)
        saved = {source: decode(draft.textual(source), source)}
        saved.setdefault(target, decode(draft.files.read(target) or b"", target))
        lines = {path: list(map(bare, split_lines(each.text))) for path, each in saved.items()}
        if not 1 <= self.first <= self.last <= len(lines[source]):
            raise Refused(f"{self.path} has the lines 1 to {len(lines[source])}.")
        is_inside = source == target and self.first <= self.after < self.last
        if is_inside or not 0 <= self.after <= len(lines[target]):
            raise Refused(f"Give a line from 0 to {len(lines[target])}, outside the block.")
        block = lines[source][self.first - 1 : self.last]
        del lines[source][self.first - 1 : self.last]
        at = self.after - (len(block) if source == target and self.after >= self.last else 0)
        lines[target][at:at] = block
        contents = {}
        for path, each in saved.items():
            text = "".join(f"{line}\n" for line in lines[path])
            text = keep_line_ends(each.text or saved[source].text, text)
            contents[path] = each.encode(text, path)
        return f"{draft.write(contents)}\nThey are now at {self.to}:{at + 1}-{at + len(block)}."


class MoveFile(Tool):
    """Moves or renames a file as it is. It does not change the imports that name it."""

    path: str
    to: str

    async def run(self, draft: Draft) -> str:
        source, target = draft.editable(self.path), draft.editable(self.to)
        content, mode = draft.existing(source), draft.files.is_executable(source)
        if draft.files.read(target) is not None:
            raise Refused(f"{self.to} exists already. Remove it first, if it is to go.")
        moved = Edit(path=target, content=content, executable=mode)
        return draft.keep([Edit(path=source, content=None), moved])


class RemoveFile(Tool):
    """Removes a file."""

    path: str

    async def run(self, draft: Draft) -> str:
        path = draft.editable(self.path)
        draft.existing(path)
        return draft.keep([Edit(path=path, content=None)])


class DiscardEdits(Tool):
    """Takes back this task's edits, those of its earlier attempts too."""

    paths: tuple[str, ...] = Field(description="The files to put back. Empty means all.")

    async def run(self, draft: Draft) -> str:
        paths = [draft.workbench.resolve(path) for path in self.paths]
        return draft.discard(paths or draft.edited)


def _refuse_redacted(new: str, old: str) -> None:
    if REDACTED in new and REDACTED not in old:
        raise Refused(f"{REDACTED} stands for a secret that you were not shown. Edit around it.")
