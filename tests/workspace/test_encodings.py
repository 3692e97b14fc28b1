"""Files and patches as people save them, through the command line."""

from greenloop.workspace.patchfile import read_patch
from greenloop.workspace.tree import Tree


def test_a_patch_that_powershell_redirected_is_read(sample, tmp_path):
    test = "def test_it():\n    assert b'price 5' in open('menu.txt', 'rb').read()\n"
    old, new = (f"Größe 漢\nprice {price}\n" for price in (4, 5))
    diff = sample.write({"menu.txt": old, "test_menu.py": test}).diff({"menu.txt": new})
    redirected, snapshot = "\ufeff" + diff.replace("\n", "\r\n"), Tree(sample.root).snapshot()
    for encoding in ("utf-16-be", "utf-8"):
        (edit,) = read_patch(redirected.encode(encoding), snapshot)
        assert edit.content.decode() == new
    file = tmp_path / "change.patch"
    file.write_bytes(redirected.encode("utf-16-le"))
    assert sample.ask("verify", file, "--apply")["outcome"] == "verified"
    assert sample.read("menu.txt") == new


def test_files_in_other_encodings_keep_their_bytes_through_gits_diff_and_its_undoing(sample):
    test = """
        import japanese, latin


        def test_it():
            assert b"PRICE = 5" in open("menu.txt", "rb").read()
            assert japanese.PRICE == latin.PRICE == 5
    """
    old = {
        "latin.py": b"# coding: latin-1\n# caf\xe9\nPRICE = 4\n",
        "japanese.py": b"# coding: shift_jis\n# \x83\x5c\nPRICE = 4\n",
        "menu.txt": b"caf\xe9 \x81\r\nPRICE = 4\r\n",
    }
    new = {name: content.replace(b"= 4", b"= 5") for name, content in old.items()}
    sample.write({**old, "test_prices.py": test}).commit_all().write(new)
    sample.git("diff", "--output", "../change.patch")
    sample.git("checkout", ".")
    diff = (sample.root / "../change.patch").read_bytes()
    assert sample.ask("verify", "-", "--apply", stdin=diff)["outcome"] == "verified"
    assert sample.contents().items() >= new.items()
    assert sample.cli("show").status == sample.cli("undo").status == 0
    assert sample.contents().items() >= old.items()
