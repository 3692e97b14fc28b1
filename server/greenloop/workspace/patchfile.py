"""Reads anyone's unified diff, with git's headers, and turns it into edits."""

import re
from dataclasses import dataclass, field, replace

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.workspace.diffs import keep_line_ends, split_at_lf
from greenloop.workspace.secrets import refuse_secrets
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import BOM, Text, decode, is_binary, read_text

MAX_PATCH_BYTES = 20 * 2**20
MAX_PATCH_FILES = 5000

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_COLOURED = re.compile(rb"^\x1b\[[\d;]*m(diff |--- |@@ )", re.MULTILINE)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_HEADER = re.compile(r"(new file mode|deleted file mode|new mode|(?:rename|copy) (?:from|to)) (.+)")


class BadPatch(GreenloopError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}. Make the patch again with `git diff` or `diff -u`.")


@dataclass
class _Hunk:
    start: int
    lines: list[tuple[str, str]] = field(default_factory=list)  # the mark, the line with its end


@dataclass
class _File:
    old: str | None
    new: str | None
    git: bool = False
    copy: bool = False
    bare: bool = False  # its names are known to have no prefix such as `a/`
    converted: bool = False  # the patch was saved with CRLF, so its line ends say nothing
    mode: str = ""
    hunks: list[_Hunk] = field(default_factory=list)


def read_patch(data: bytes, snapshot: Snapshot) -> list[Edit]:
    if len(data) > MAX_PATCH_BYTES:
        raise GreenloopError(f"The patch is over {MAX_PATCH_BYTES >> 20} MB. Verify it in parts.")
    if _COLOURED.search(data):
        raise GreenloopError("The patch has colour codes. Make it with `git diff --no-color`.")
    files = _parse(_lines(data))
    if not files:
        raise BadPatch("The patch holds no change to any file")
    if len(files) > MAX_PATCH_FILES:
        raise GreenloopError(f"The patch has over {MAX_PATCH_FILES:,} files. Verify it in parts.")
    edits: dict[str, Edit] = {}
    for file in files:
        old, new = (name and snapshot.resolve(name) for name in _unprefixed(file, snapshot))
        if old:
            refuse_secrets(old)
        if file.mode and not file.mode.startswith("100"):
            raise BadPatch(f"{new or old} is a link or a submodule, which cannot be verified")
        paths = [path for path in (old, new) if path]
        content = {p: edits[p].content if p in edits else snapshot.read(p) for p in paths}
        if old and content[old] is None:
            raise BadPatch(f"The patch changes {old}, which is not in the workspace")
        if new and new != old and content[new] is not None:
            raise BadPatch(f"The patch creates {new}, which exists already")
        after = _apply(file, (content[old] if old else None) or b"", old or new or "")
        if old and not new and file.hunks and after:
            raise BadPatch(f"The patch removes {old}, but not all of its lines")
        if old and old != new and not file.copy:
            edits[old] = Edit(path=old, content=None)
        if new:
            kept = edits[new].executable if new in edits else snapshot.is_executable(old or new)
            executable = file.mode == "100755" if file.mode else kept
            edits[new] = Edit(path=new, content=after, executable=executable)
    return list(edits.values())


def _lines(data: bytes) -> list[str]:
    # One patch can hold files in several encodings, so undecodable bytes wait for their file.
    text = read_text(data)
    lines = text.split("\n" if "\n" in text else "\r")
    return lines if lines[-1] else lines[:-1]


def _parse(lines: list[str]) -> list[_File]:
    files: list[_File] = []
    at, in_prose = 0, True  # of a mail or a commit message, whose lists look like changes
    while at < len(lines):
        line = lines[at].rstrip("\r")
        at += 1
        current = files[-1] if files else None
        in_header = current is not None and current.git and not current.hunks
        if line.startswith("diff --git "):
            files.append(_git_file(line[11:]))
        elif line.startswith(("GIT binary patch", "Binary files ")):
            raise GreenloopError("The patch changes a binary file. Verify it without that file.")
        elif line.startswith("--- ") and lines[at:] and lines[at].startswith("+++ "):
            old, new = _name(line[4:]), _name(lines[at][4:].rstrip("\r"))
            at += 1
            if not (current and in_header and _is_same_file(current, old, new)):
                files.append(_File(old, new))
            elif current.bare:
                current.old, current.new = old and current.old, new and current.new
            else:
                current.old, current.new = old, new
        elif line.startswith("@@"):
            if current is None:
                raise BadPatch(f"The hunk on line {at} of the patch has no file header")
            if not current.hunks:
                current.converted = lines[at - 2].endswith("\r")
            at, in_prose = _read_hunk(lines, at, current), False
        elif line.startswith(("From ", "Subject: ", "commit ")):
            in_prose = True
        elif current and in_header and (header := _HEADER.fullmatch(line)):
            _read_header(current, header[1], header[2])
        elif current and current.hunks and not in_prose and _looks_like_a_change(line):
            # Dropping such a line would prove a patch other than the one that was given.
            raise BadPatch(f"Line {at} of the patch is beyond what its hunk header counts")
    for file in files:
        if not file.hunks and not file.git:
            raise BadPatch(f"The patch names {file.new or file.old} but has no hunk for it")
    return files


def _git_file(names: str) -> _File:
    """git's prefixes are whatever tells the two names apart: `a/` and `b/`, others, or none."""
    old, new = _git_names(names)
    tails = [name.partition("/")[2] for name in (old, new) if name]
    if old != new and len(tails) == 2 and tails[0] and tails[0] == tails[1]:
        old = new = tails[0]
    return _File(old, new, git=True, bare=old == new)


def _is_same_file(file: _File, old: str | None, new: str | None) -> bool:
    pairs = ((file.old, old), (file.new, new))
    return any(ours and name and ours in (name, name.partition("/")[2]) for ours, name in pairs)


def _looks_like_a_change(line: str) -> bool:
    return line[:1] in ("+", "-") and bool(line.strip("- "))


def _read_header(file: _File, key: str, value: str) -> None:
    if key.endswith("mode"):
        file.mode = value.strip()
        file.old = None if key == "new file mode" else file.old
        file.new = None if key == "deleted file mode" else file.new
    elif key.endswith("from"):
        file.old, file.copy = _name(value), key.startswith("copy")
    else:
        file.new, file.bare = _name(value), True


def _read_hunk(lines: list[str], at: int, file: _File) -> int:
    header, first = _HUNK.match(lines[at - 1]), at
    if header is None:
        raise BadPatch(f"Line {at} of the patch is not a valid hunk header")
    old, new = int(header[2] or 1), int(header[3] or 1)
    hunk = _Hunk(max(int(header[1]) - bool(old), 0))
    while old or new or (lines[at:] and lines[at].startswith("\\")):
        if at == len(lines):
            raise BadPatch(f"The hunk on line {first} of the patch is cut short")
        # Editors and mailers strip the space that marks an empty context line.
        line = lines[at].removesuffix("\r") if file.converted else lines[at]
        line = line if line.strip("\r") else " " + line
        at += 1
        if line[0] == "\\" and hunk.lines:
            mark, text = hunk.lines.pop()
            crlf_patch = line.endswith("\r")
            hunk.lines.append((mark, text.removesuffix("\r\n" if crlf_patch else "\n")))
            continue
        old, new = old - (line[0] in " -"), new - (line[0] in " +")
        if line[0] not in " +-" or old < 0 or new < 0:
            raise BadPatch(f"Line {at} of the patch does not fit the hunk on line {first}")
        hunk.lines.append((line[0], line[1:] + "\n"))
    file.hunks.append(hunk)
    return at


def _name(text: str) -> str | None:
    if quoted := re.match(_QUOTED, text):
        raw = quoted[0][1:-1].encode("utf-8", "surrogateescape")
        escapes = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
        return re.sub(
            rb"\\(?:([0-3][0-7]{2})|(.))",
            lambda m: bytes([int(m[1], 8) if m[1] else escapes.get(m[2][0], m[2][0])]),
            raw,
        ).decode("utf-8", "replace")
    name = text.partition("\t")[0].rstrip()
    return None if name == "/dev/null" else name.encode("utf-8", "replace").decode()


def _git_names(text: str) -> tuple[str | None, str | None]:
    if pair := re.fullmatch(rf"({_QUOTED}|\S+) ({_QUOTED}|\S+)", text):
        return _name(pair[1]), _name(pair[2])
    return _name(text[: len(text) // 2]), _name(text[len(text) // 2 + 1 :])


def _unprefixed(file: _File, snapshot: Snapshot) -> tuple[str | None, str | None]:
    """Drops `a/` and `b/`, or the two folder names of `diff -ru old new`."""
    old, new = file.old, file.new
    if not (old or new):
        raise BadPatch("A file header of the patch names no file")
    parts = [name.partition("/") for name in (old, new) if name]
    if not file.bare and all(head and rest for head, _, rest in parts):
        heads = [head for head, _, _ in parts]
        if len(parts) == 2:
            prefixed = heads[0] != heads[1] and (file.git or parts[0][2] == parts[1][2])
        else:
            prefixed = heads[0] in ("a", "b") and (old is None or old not in snapshot.entries)
        if prefixed or heads == ["a", "b"]:
            old, new = (name and name.partition("/")[2] for name in (old, new))
    if old and new and old != new and not file.git:  # `diff -u x.py.orig x.py`
        old = new = new if new in snapshot.entries else old
    return old, new


def _apply(file: _File, data: bytes, path: str) -> bytes:
    if not (hunks := file.hunks):
        return data
    if is_binary(data):
        raise GreenloopError(f"{path} is a binary file. Verify the patch without it.")
    source = decode(data, path)
    lines = split_at_lf(source.text)
    if data and not lines:  # The file holds nothing but a byte order mark.
        lines = [""]
    keys = [_key(line, source) for line in lines]
    result: list[str] = []
    done, drift, exact = 0, 0, not file.converted
    for hunk in hunks:
        marked = [(mark, _in_encoding(line, source)) for mark, line in hunk.lines]
        wanted = [_key(line, source) for mark, line in marked if mark != "+"]
        start = _locate(keys, wanted, hunk.start + drift, done, path)
        result += lines[done:start]
        done, drift = start, start - hunk.start
        for mark, line in marked:
            if mark != "+":
                exact &= lines[done].removeprefix(BOM) == line.removeprefix(BOM)
                done += 1
            if mark != "-":
                result.append(line if mark == "+" else lines[done - 1])
    result += lines[done:]
    if any(not line.endswith("\n") for line in result[:-1]):
        raise BadPatch(f"The patch does not fit the end of {path}")
    text = "".join(result)
    if source.encoding in ("utf-8", "utf-8-sig") and hunks[0].start == 0:
        text = text.removeprefix(BOM)
        had, has = (_starts_with_bom(hunks[0], other) for other in "+-")
        if had != has:  # The patch adds or removes a byte order mark.
            source = replace(source, encoding="utf-8-sig" if has else "utf-8")
    # If the patch's line ends were converted on the way here, the file's own are the true ones.
    return source.encode(text if exact else keep_line_ends(source.text, text), path)


def _starts_with_bom(hunk: _Hunk, other_side: str) -> bool:
    return next((line for mark, line in hunk.lines if mark != other_side), "").startswith(BOM)


def _key(line: str, source: Text) -> str:
    """What must match. In a file that we cannot decode, that is the ASCII characters only."""
    key = line.removeprefix(BOM).rstrip("\r\n")
    return key.encode("ascii", "replace").decode() if source.has_raw_bytes else key


def _in_encoding(line: str, source: Text) -> str:
    if not Text(line).has_raw_bytes or source.encoding.startswith("utf-"):
        return line
    return line.encode("utf-8", "surrogateescape").decode(source.encoding, "replace")


def _locate(keys: list[str], wanted: list[str], expected: int, first: int, path: str) -> int:
    if first <= expected <= len(keys) and keys[expected : expected + len(wanted)] == wanted:
        return expected
    size = len(wanted)
    starts = (at for at in range(first, len(keys) - size + 1) if wanted and keys[at] == wanted[0])
    places = [start for start in starts if keys[start : start + size] == wanted]
    if len(places) == 1:
        return places[0]
    fit = f"fits {len(places)} places in" if places else "does not match the text of"
    raise BadPatch(f"The hunk for line {expected + 1} {fit} {path}")
