"""`quick.txt` lists what `scripts/test --quick` runs."""

from pathlib import Path

HERE = Path(__file__).parent


def test_it_names_tests_that_exist_and_some_of_every_part():
    lines = (HERE / "quick.txt").read_text("utf-8").splitlines()
    for line in lines:
        path, _, test = line.partition("[")[0].partition("::")
        assert (HERE.parent / path).exists(), line
        assert not test or f"def {test}(" in (HERE.parent / path).read_text("utf-8"), line
    parts = {file.relative_to(HERE).parts[0] for file in HERE.glob("*/**/test_*.py")}
    assert parts - {line.split("/")[1] for line in lines} == set()
