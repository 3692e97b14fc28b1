"""An edit changes what it was asked to change and no other byte, or is refused."""

import os

import pytest

from support.projects import BAD, GOOD, TESTS
from support.standin import DONE, edit

posix = pytest.mark.skipif(os.name == "nt", reason="needs file modes and symbolic links")
GIVE_UP = {"answer": {"status": "BLOCKED", "output": "I cannot.", "blockers": [{"reason": "No."}]}}
SOURCES = {
    # A byte order mark, CRLF, tabs, wide characters, false line ends, and no last line end.
    "wide": "\ufeff# a\x0cb\u2028c\r\ndef is_adult(age):\r\n\treturn '😀漢' and age > 18".encode(),
    # Another encoding, and all three line ends.
    "latin": b"# coding: latin-1\r\n# caf\xe9\rdef is_adult(age):\n"
    b"    return age > 18  # \xfc\r\n# end\n",
}


def test_a_one_line_fix_keeps_every_other_byte(sample):
    for name, source in SOURCES.items():
        sample.write({f"{name}.py": source, f"test_{name}.py": TESTS.replace("ages", name)})
    assert sample.ask("fix", "--apply")["outcome"] == "verified"
    for name, source in SOURCES.items():
        assert (sample.root / f"{name}.py").read_bytes() == source.replace(b"> 18", b">= 18")


def scripted_fix(sample, model, *turns):
    model.script(executor=list(turns))
    return sample.ask("fix", "--executor", "claude", "--apply")


def test_neither_an_edit_cut_off_at_the_token_limit_nor_one_beyond_cp1252_is_written(sample, model):
    sample.write(
        {
            "price.txt": b"caf\xe9 \x80 4\r\n",
            "test_price.py": "def test_it():\n    assert b'5' in open('price.txt', 'rb').read()\n",
            "shop.py": "MENU = 'price.txt'\n",
        }
    )
    cut = {**edit("price.txt", "caf", "Cut off. caf"), "stop": "max_tokens"}
    edits = cut, edit("price.txt", "4", "5 漢"), edit("price.txt", "4", "5")
    result = scripted_fix(sample, model, *edits, DONE)
    first, again, *_ = model.bodies("executor")
    assert (again["messages"], again["max_tokens"]) == (first["messages"], 2 * first["max_tokens"])
    assert "cp1252" in model.tool_results()[0]["content"]
    assert result["outcome"] == "verified"
    assert (sample.root / "price.txt").read_bytes() == b"caf\xe9 \x80 5\r\n"


def test_ambiguous_missing_and_elided_text_is_refused_with_its_whole_batch(sample, model):
    def batch(old, new):
        pairs = [("> 18", ">= 18"), (old, new)]
        replacements = [{"path": "ages.py", "old": o, "new": n} for o, n in pairs]
        return {"tool": "edit_files", "input": {"replacements": replacements}}

    result = scripted_fix(
        sample.ages(),
        model,
        batch("age", "years"),
        batch("def is_adlt(age):", "def is_adult(years):"),
        batch("def is_adult(age):", "# ... rest of the code unchanged"),
        {"tool": "read_file", "input": {"path": "ages.py"}},
        GIVE_UP,
    )
    twice, missing, elided, text = (each["content"] for each in model.tool_results())
    assert "occurs 2 times" in twice and "2\t    return age" in twice
    assert "not there" in missing and "1\tdef is_adult(age):" in missing
    assert "left out" in elided
    assert "age > 18" in text
    assert (result["outcome"], sample.read("ages.py")) == ("blocked", BAD)


@posix
@pytest.mark.parametrize(
    "path", ["../outside/x.py", "{outside}/x.py", "door/x.py", ".git/hooks/x", "sub/.GIT/config"]
)
def test_a_path_that_leaves_the_workspace_is_refused(sample, tmp_path, path):
    (outside := tmp_path / "outside").mkdir()
    (sample.ages().root / "door").symlink_to(outside)
    before = sample.contents()
    patch = f"--- /dev/null\n+++ {path.format(outside=outside)}\n@@ -0,0 +1 @@\n+x = 1\n"
    assert sample.ask("verify", "-", "--apply", stdin=patch)["outcome"] == "rejected"
    assert (sample.contents(), list(outside.iterdir())) == (before, [])


def test_whatever_the_user_did_meanwhile_survives_a_conflict(sample):
    sample.ages().commit_all()
    sample.git("checkout", "-qb", "other")
    sample.replace("ages.py", "> 18", "> 20")
    sample.git("commit", "-qam", "Twenty")
    sample.git("checkout", "-q", "-")
    assert sample.verify({"ages.py": GOOD})["outcome"] == "verified"

    def refused(words):
        before, ran = sample.contents(), sample.cli("apply")
        assert ran.status and words in " ".join((ran.out + ran.err).split())
        assert sample.contents() == before

    sample.git("checkout", "-q", "other")
    refused("both change ages.py")
    sample.git("checkout", "-q", "-")
    sample.write({"ages.py": BAD + "\n\ndef is_adult(age):\n    return age > 30\n"})
    refused("With your later edits the patch is")
    (sample.root / "ages.py").rename(sample.root / "years.py")
    refused("moved or removed")


@posix
def test_a_mode_and_a_link_stay_and_undo_shows_a_conflict_with_a_later_edit(sample):
    sample.ages().write({"real/ages_source.py": BAD})
    real, link = sample.root / "real/ages_source.py", sample.root / "ages.py"
    real.chmod(0o750)
    link.unlink()
    link.symlink_to("real/ages_source.py")
    assert sample.verify({"ages.py": GOOD}, "--apply")["outcome"] == "verified"
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, GOOD, 0o750)

    sample.replace("ages.py", ">= 18", ">= 21")
    ran = sample.cli("undo")
    assert ran.status and "both change" in ran.out + ran.err
    assert sample.read("ages.py") == GOOD.replace("18", "21")
