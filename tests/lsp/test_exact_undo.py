"""Undo gives back bytes, modes and folders: in the terminal, over LSP, and after Ctrl+Z."""

import codecs
import os
import re
import subprocess
from pathlib import Path

from support.editor import FULL, PLAIN, RICH
from support.layout import layout_of
from support.programs import need
from support.projects import BAD, GOOD

LATIN = b"# coding: latin-1\n# caf\xe9\n"
# Each file: its bytes before and after the patch, and its mode before.
PLAIN_FILES = {
    "ages.py": (BAD.encode(), GOOD.encode(), 0o640),
    "old/deep/run.py": (b"# One.\r\n# Two.\r\n", None, 0o750),
    "old/private.py": (b"# Private.\n", None, 0o600),
    "new/__init__.py": (None, b"", None),
    "new/deep/made.py": (None, b"# Made.\n", None),
    "was_empty/made.py": (None, b"# Here.\n", None),
    "script.py": (b"# One.\n", b"# Two.\n", 0o740),
}
FILES = PLAIN_FILES | {
    "only_mode.py": (b"# Same.\n", b"# Same.\n", 0o710),
    "old/empty.py": (b"", None, 0o664),
    "old/latin.py": (LATIN, None, 0o644),
    "old/moved.py": (b"# Moved.\n", None, 0o600),
    "new/moved.py": (None, b"# Moved.\n", None),
    "new/crlf.py": (None, b"# One.\r\n", None),
    "new/notes.md": (None, b"Notes.\n", None),
    "bom.py": (codecs.BOM_UTF8 + b"# One.\r\n", codecs.BOM_UTF8 + b"# Two.\r\n", 0o644),
    "latin.py": (LATIN + b"# One.\n", LATIN + b"# Two.\n", 0o644),
    "mixed.py": (b"# One.\r\n# Two.\n# Three.\r\n", b"# One.\r\n# Three.\r\n# Four.\n", 0o644),
    "unended.py": (b"# One.", b"# One.\n# Two.\n", 0o644),
    "longer.py": (b"# One.\n", b"# One.\n# Two.\n", 0o644),
    "shorter.py": (b"# One.\r\n\r\n# Two.\r\n", b"# One.\r\n", 0o644),
    "filled.py": (b"", b"# Filled.\n", 0o644),
}


def diff_of(name, before, after, mode):
    """As git writes it. No file is executable afterwards."""
    head = f"diff --git a/{name} b/{name}\n"
    if before is None or after is None:
        head += "new file mode 100644\n" if before is None else "deleted file mode 100644\n"
    elif mode & 0o100:
        head += "old mode 100755\nnew mode 100644\n"
    if (before or b"") == (after or b""):
        return head.encode()
    old, new = (re.findall(rb"[^\n]*\n|[^\n]+", side or b"") for side in (before, after))
    head += "--- /dev/null\n" if before is None else f"--- a/{name}\n"
    head += "+++ /dev/null\n" if after is None else f"+++ b/{name}\n"
    head += f"@@ -{int(bool(old))},{len(old)} +{int(bool(new))},{len(new)} @@\n"
    lines = [b"-" + line for line in old] + [b"+" + line for line in new]
    unended = b"\n\\ No newline at end of file\n"
    return head.encode() + b"".join(x if x.endswith(b"\n") else x + unended for x in lines)


def prove(sample, files):
    """Makes the project, and a run that waits to be applied. Returns the project's layout."""
    sample.ages().write({"pyproject.toml": ""})
    for name, (before, _, mode) in files.items():
        if before is not None:
            (sample.write({name: before}).root / name).chmod(mode)
    (sample.root / "was_empty").mkdir(0o711)
    (sample.root / "old").chmod(0o2750)
    (sample.root / "old/deep").chmod(0o700)
    patch = b"".join(diff_of(name, *sides) for name, sides in files.items())
    result = sample.ask("verify", "-", stdin=patch)
    assert result["outcome"] in ("verified", "unproven"), result["summary"]
    return layout_of(sample.root)


def assert_applied(sample, files):
    now = layout_of(sample.root)
    assert {name: now.get(name, (0, None))[1] for name in files} == {
        name: after for name, (_, after, _) in files.items()
    }
    assert ("old" in now, now["ages.py"][0], now["script.py"][0]) == (False, 0o640, 0o640)


def compile_new_files(sample):
    sample.write({f"{up}/__pycache__/other.cpython-312.pyc": b"" for up in ("new", "new/deep")})


def test_in_the_terminal(sample):
    before = prove(sample, FILES)
    sample.commit_all()
    for flags in ((), ("--commit",)):
        assert sample.cli("apply", "--allow-unproven", *flags).status == 0
        assert_applied(sample, FILES)
        assert layout_of(sample.root)["new/moved.py"][0] == 0o600
        compile_new_files(sample)
        assert (sample.cli("undo").status, layout_of(sample.root)) == (0, before)

    # What the user has done since stays.
    assert sample.cli("apply", "--allow-unproven").status == 0
    sample.write({"new/mine.txt": "Mine."})
    (sample.root / "ages.py").chmod(0o600)
    (sample.root / "old").mkdir(0o700)
    mine = {k: v for k, v in layout_of(sample.root).items() if k in ("new", "new/mine.txt", "old")}
    sample.cli("undo")
    assert layout_of(sample.root) == before | mine | {"ages.py": (0o600, BAD.encode())}


def encoding_of(data):
    return "latin-1" if data.startswith(LATIN) else "utf-8-sig" if data[:1] == b"\xef" else "utf-8"


def save_and_reload(editor, answer):
    """As an editor does that evens out line ends, and closes the tab of a file that is gone."""
    for name in FILES:
        file = editor.root / name
        if editor.uri(name) not in editor.buffers:
            continue
        if editor.uri(name) in answer["unsaved"]:
            text, data = editor.text(name), file.read_bytes()
            even = re.sub("\r?\n", "\r\n" if "\r\n" in text else "\n", text)
            file.write_bytes(even.encode(encoding_of(data)))
        editor.close(name)
        if file.exists():
            editor.open(name, encoding_of(file.read_bytes()))


async def test_over_lsp_with_the_files_closed_and_again_with_them_open(sample, editors):
    before = prove(sample, FILES)
    quiet = {"checkOnSave": False}
    for capabilities in (FULL, PLAIN):  # With file operations, and with edits alone.
        editor = await editors(sample.root, settings=quiet, capabilities=capabilities, options=RICH)
        for are_open in (False, True):
            for name, (data, _, _) in FILES.items():
                if are_open and data is not None and editor.uri(name) not in editor.buffers:
                    editor.open(name, encoding_of(data))
            save_and_reload(editor, await editor.command("apply", allow_unproven=True))
            assert_applied(sample, FILES)
            compile_new_files(sample)
            save_and_reload(editor, answer := await editor.command("undo"))
            assert (answer["left"], layout_of(sample.root)) == ([], before)
        assert not any("partly" in outline["detail"] for outline in editor.heard["outline"])
        await editor.quit()


async def test_after_the_editors_own_undo(sample, editors):
    before = prove(sample, PLAIN_FILES)
    editor = await editors(sample.root, settings={"checkOnSave": False}, options=RICH)
    for is_whole, fate in ((True, "undone"), (False, "partly undone")):
        save_and_reload(editor, await editor.command("apply", allow_unproven=True))
        compile_new_files(sample)
        for name, (data, _, _) in PLAIN_FILES.items():  # It knows of bytes, and of nothing else.
            if editor.uri(name) in editor.buffers:
                editor.close(name)
            if data is None:
                (sample.root / name).unlink()
            elif is_whole or name != "ages.py":
                sample.write({name: data})
        await editor.until(lambda fate=fate: editor.heard["outline"][-1]["detail"].startswith(fate))
        if not is_whole:
            save_and_reload(editor, await editor.command("undo"))
        assert layout_of(sample.root) == before


def test_in_neovim(sample, tmp_path):
    before = prove(sample, FILES)
    folders = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("STATE", "CACHE", "DATA")}
    script = Path(__file__).parents[1] / "editors" / "deliver.lua"
    for command in ("apply", "undo"):
        done = subprocess.run(
            [need("nvim"), "--clean", "-n", "--headless", "-l", script, command],
            cwd=sample.root,
            env={**os.environ, **folders},
            capture_output=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr.decode()
        if command == "apply":
            assert_applied(sample, FILES)
    assert layout_of(sample.root) == before
