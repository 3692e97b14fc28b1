"""Files and patches as people save them, through the command line."""

import pytest

from greenloop.workspace.patchfile import read_patch
from greenloop.workspace.tree import Tree
from support.projects import BAD, GOOD


def test_a_patch_that_powershell_redirected_is_read(sample, tmp_path):
    comment = "# Größe 漢\n"
    diff = sample.ages(comment + BAD).diff({"ages.py": comment + GOOD})
    redirected, snapshot = "\ufeff" + diff.replace("\n", "\r\n"), Tree(sample.root).snapshot()
    for encoding in ("utf-16-be", "utf-8"):
        (edit,) = read_patch(redirected.encode(encoding), snapshot)
        assert edit.content.decode() == comment + GOOD
    file = tmp_path / "change.patch"
    file.write_bytes(redirected.encode("utf-16-le"))
    assert sample.ask("verify", file, "--apply")["outcome"] == "verified"
    assert sample.read("ages.py") == comment + GOOD


@pytest.mark.parametrize(
    "head", [b"# coding: latin-1\n# caf\xe9\n", b"# coding: shift_jis\n# \x83\x5c\n"]
)
def test_gits_own_diff_of_a_file_in_another_encoding_is_applied_to_the_byte(sample, head):
    sample.ages(head + BAD.encode()).commit_all().write({"ages.py": head + GOOD.encode()})
    sample.git("diff", "--output", "../change.patch")
    sample.git("checkout", "ages.py")
    assert sample.ask("verify", "../change.patch", "--apply")["outcome"] == "verified"
    assert (sample.root / "ages.py").read_bytes() == head + GOOD.encode()


def test_a_data_file_that_is_not_utf_8_keeps_its_bytes_through_a_patch_and_its_undoing(sample):
    menu = b"caf\xe9 \x81\r\nprice 4\r\n"
    test = "def test_it():\n    assert b'price 5' in open('menu.txt', 'rb').read()\n"
    sample.write({"menu.txt": menu, "test_menu.py": test})
    diff = b"--- a/menu.txt\n+++ b/menu.txt\n@@ -1,2 +1,2 @@\n caf\xe9 \x81\r\n"
    diff += b"-price 4\r\n+price 5\r\n"
    assert sample.ask("verify", "-", "--apply", stdin=diff)["outcome"] == "verified"
    assert (sample.root / "menu.txt").read_bytes() == menu.replace(b"4", b"5")
    assert sample.cli("show").status == sample.cli("undo").status == 0
    assert (sample.root / "menu.txt").read_bytes() == menu
