"""`apply --only`: what is taken is proven on its own."""

from support.projects import BAD, GOOD

GAP = "\n" * 8
SOURCE = f"{BAD}{GAP}def unused():\n    return 1\n"
CHANGED = f"{GOOD}{GAP}def unused():\n    return 2\n"


def test_one_hunk_is_proven_applied_and_undone_alone(sample):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    sample.ages(saved(SOURCE).encode()).write({"notes.txt": "Old\n"})
    sample.commit_all().write({"ages.py": saved(CHANGED).encode(), "notes.txt": "New\n"})
    sample.git("diff", "--output=../change.diff")
    sample.git("checkout", ".")
    whole = sample.ask("verify", "../change.diff")
    assert whole["outcome"] == "unproven"

    refused = sample.cli("apply", whole["run_id"], "--only", "ages.py:2")
    assert (refused.status, sample.read("ages.py")) == (1, saved(SOURCE))
    assert "unproven" in refused.out
    taken = sample.ask("apply", whole["run_id"], "--only", "ages.py:1")
    assert (taken["outcome"], taken["applied"], taken["files"]) == ("verified", True, ["ages.py"])
    assert sample.read("ages.py") == saved(SOURCE.replace(">", ">="))
    assert sample.read("notes.txt") == "Old\n"
    sample.cli("undo")
    assert sample.read("ages.py") == saved(SOURCE)


def test_a_part_that_breaks_a_test_is_refused_although_the_whole_is_verified(sample):
    moved = "from limits import ADULT\n\n\n" + GOOD.replace("18", "ADULT")
    whole = sample.ages(GOOD).verify({"ages.py": moved, "limits.py": "ADULT = 18\n"})
    assert whole["outcome"] == "verified"
    before = sample.contents()
    for name, outcome, words in [
        ("ages.py", "failed", "test_ages.py"),
        ("agse.py", "error", "Choose from ages.py, limits.py"),
        ("ages.py:2", "error", "ages.py has 1 hunk"),
    ]:
        answer = sample.ask("apply", whole["run_id"], "--only", name)
        assert (answer["outcome"], words in answer["summary"]) == (outcome, True), answer
    assert sample.contents() == before
