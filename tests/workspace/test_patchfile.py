"""The patch reader, against git's own output, our own diffs, and damaged ones."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenloop.core.edits import Edit
from greenloop.core.errors import GreenloopError
from greenloop.workspace.blobs import Blobs
from greenloop.workspace.entries import Entries
from greenloop.workspace.patchfile import read_patch
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.tree import Tree
from support.projects import GOOD

needs_git = pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs git")
LONG = "".join(f"line {n}\n" for n in range(20))

names = st.sampled_from(["a.py", "a/b.py", "b/a.py", "with space.py", "café.py", 'q"uote.py'])
pieces = st.sampled_from(["x", "é", "\n", "\n", "\r\n", "\x0c", "-- ", "++ ", "@@", "\\", " "])
contents = st.builds(
    lambda bom, parts: ("\ufeff" * bom + "".join(parts)).encode(),
    st.booleans(),
    st.lists(pieces, max_size=25),
)
trees = st.dictionaries(names, st.tuples(contents, st.booleans()), max_size=3)


def held(files):
    empty = Snapshot(Path("project"), Entries(), Blobs(Path(tempfile.gettempdir())), {})
    return empty.with_edits(Edit(path=p, content=c, executable=x) for p, (c, x) in files.items())


@given(trees, trees)
def test_our_own_diff_reads_back_as_the_same_change(before, after):
    old, new = held(before), held(after)
    if diff := old.patch_to(new).diff:
        assert old.with_edits(read_patch(diff.encode(), old)).entries == new.entries


@given(trees, trees, st.integers(0, 400), st.integers(0, 9), st.binary(max_size=3))
def test_a_damaged_patch_is_read_or_refused_in_words(before, after, at, cut, junk):
    old = held(before)
    diff = old.patch_to(held(after)).diff.encode()
    with contextlib.suppress(GreenloopError):
        old.patch(read_patch(diff[:at] + junk + diff[at + cut :], old))


@needs_git
@pytest.mark.parametrize(
    "command",
    [
        "diff HEAD~ -M -C --find-copies-harder",
        "diff HEAD~ --no-renames -U0",
        "-c diff.mnemonicPrefix=true -c core.quotePath=false diff HEAD~ --no-renames",
        "diff HEAD~ --no-prefix",
        "format-patch -1 --stdout",
        "show",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["as git wrote it", "saved with crlf"])
def test_what_git_writes_is_read(sample, command, end):
    first = {"old name.py": LONG, "keep.py": LONG.upper(), "run.sh": "x\n", "gone.py": "gone\n"}
    sample.write(first | {"café.py": "a\nb", "src/crlf.py": b"a\r\nb\r\n"}).commit_all()
    before = Tree(sample.root).snapshot()
    sample.git("mv", "old name.py", "src/new\u00e9.py")
    sample.git("rm", "-q", "gone.py")
    (sample.root / "run.sh").chmod(0o755)
    second = {"src/new\u00e9.py": LONG + "more\n", "copy.py": LONG.upper(), "src/empty.py": ""}
    sample.write(second | {"café.py": "a\nc", "src/crlf.py": b"a\r\nc\r\n"}).git("add", "-A")
    sample.git("commit", "-qm", "Change\n\n- a list\n+ that looks like a diff")
    after = Tree(sample.root).snapshot()
    patch = sample.git(*command.split()).replace("\n", end).encode()

    result = before.with_edits(read_patch(patch, before))

    assert {p: result.read(p) for p in result.files()} == {p: after.read(p) for p in after.files()}
    assert result.is_executable("run.sh")


@needs_git
@pytest.mark.parametrize("flags", [[], ["--binary"]])
def test_a_binary_patch_is_refused_clearly(sample, flags):
    sample.write({"logo.png": b"\0a"}).commit_all().write({"logo.png": b"\0b"})
    with pytest.raises(GreenloopError, match="binary file"):
        read_patch(sample.git("diff", *flags).encode(), held({"logo.png": (b"\0a", False)}))


NEW = b"--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        (lambda: b" " * (20 * 2**20 + 1), "over 20 MB"),
        (lambda: b"".join(NEW % (b"%d" % n) for n in range(5001)), "over 5,000 files"),
        (lambda: NEW % (b"d/" * 101 + b"x"), "more than 100 folders deep"),
        (lambda: NEW % b"x" + b"+y\n", "beyond what its hunk header counts"),
        (lambda: (NEW % b"x")[:-3], "cut short"),
        (lambda: b"--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-a\n+b\n", "holds secrets"),
    ],
)
def test_limits_and_flaws_are_named(patch, said):
    with pytest.raises(GreenloopError, match=said):
        read_patch(patch(), held({".env": (b"a\n", False)}))


def test_code_nested_beyond_reason_is_unproven(sample):
    deep = GOOD + "TOTAL = " + " + ".join(["1"] * 1200) + "\n"
    result = sample.ages().verify({"ages.py": deep})
    assert result["outcome"] == "unproven" and "nested too deeply" in result["summary"]
