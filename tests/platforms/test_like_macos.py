"""What Linux can show of macOS: names in any case, /tmp behind a link, and no fork."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import unicodedata

import pytest

import support
from support.programs import need
from support.projects import BAD, FAILING, GOOD, TESTS, Sample

pytestmark = pytest.mark.skipif(os.name == "nt", reason="It makes symbolic links.")


@pytest.fixture
def volume(tmp_path):
    if sys.platform == "darwin":
        yield tmp_path
        return
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("A file system that ignores case needs /dev/fuse.")
    unmount = need("fusermount3")
    store, mounted = tmp_path / "store", tmp_path / "volume"
    store.mkdir()
    mounted.mkdir()
    program = os.path.join(*support.__path__, "caseless.py")
    with subprocess.Popen(
        [sys.executable, program, store, mounted], stdout=subprocess.PIPE
    ) as fuse:
        assert fuse.stdout.readline() == b"mounted\n"
        yield mounted
        subprocess.run([unmount, "-uz", mounted], check=True)
        fuse.terminate()


@pytest.fixture
def shop(volume, home, monkeypatch):
    """Its owner has typed the names of its folders carelessly, which macOS forgives."""
    private = volume / "private"
    (private / "tmp").mkdir(parents=True)
    (volume / "tmp").symlink_to(private / "tmp")
    monkeypatch.setenv("TMPDIR", str(volume / "tmp"))
    monkeypatch.setenv("GREENLOOP_HOME", str(volume / "TMP" / "home"))
    monkeypatch.delenv("VIRTUAL_ENV")
    Sample(volume / "tmp" / "home").write({"config.toml": "fork = false\n"})
    shop = Sample(private / "tmp" / "Café")
    shop.typed = volume / "tmp" / unicodedata.normalize("NFD", "café")
    shop.environment(editable=[shop.typed / "SRC"])
    return shop.write({"src/ages.py": GOOD, "test_ages.py": TESTS, ".gitignore": ".venv\n"})


def test_a_patch_is_tested_and_not_the_files_that_an_editable_install_names(shop):
    result = shop.verify({"src/ages.py": BAD})
    assert (result["outcome"], FAILING in result["summary"]) == ("failed", True), result["summary"]


async def test_saves_are_checked_in_a_folder_that_was_opened_in_another_case(shop, editors):
    reads = "def test_limit():\n    assert open('LIMIT.TXT').read() == '18'\n"
    shop.write({"limit.txt": "18", "test_limit.py": reads})
    editor = await editors(shop.typed)
    editor.open("src/ages.py")
    assert (await editor.save_and_check("src/ages.py"))["outcome"] == "passed"

    editor.open("Limit.txt")
    editor.type("Limit.txt", "18", "21")
    verdict = await editor.save_and_check("Limit.txt")
    assert [each["id"] for each in verdict["findings"]] == ["test_limit.py::test_limit"]

    editor.type("src/ages.py", ">=", ">")
    verdict = await editor.save_and_check("src/ages.py")
    assert FAILING in [each["id"] for each in verdict["findings"]]


def test_a_run_is_found_under_the_spelling_that_the_first_release_stored(shop, volume):
    shop.write({"src/ages.py": BAD})
    run = shop.ask("fix", "-C", shop.typed)
    assert run["outcome"] == "verified", run["summary"]
    journal = sqlite3.connect(volume / "tmp" / "home" / "data" / "journal.sqlite3")
    with contextlib.closing(journal), journal:
        journal.execute("UPDATE runs SET workspace = ?", (os.fsencode(shop.typed.resolve()),))

    assert shop.ask("apply", run["run_id"])["applied"]
    assert shop.read("src/ages.py") == GOOD


def test_a_test_is_not_overwritten_as_a_new_file(shop):
    shop.write({"test_café.py": TESTS})
    for name in ("Test_Café.py", unicodedata.normalize("NFD", "test_café.py")):
        diff = f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+pass\n"
        result = shop.ask("verify", "-", stdin=diff)
        assert (result["outcome"], "Spell it so" in result["summary"]) == ("rejected", True), name
