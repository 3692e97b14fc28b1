"""What is suggested after `@`."""

import pytest

from greenloop.session.names import names_like
from greenloop.workspace.tree import Tree


@pytest.mark.parametrize(
    ("text", "names"),
    [("adult", ["docs/adults.md", "is_adult"]), ("child", ["test_ages.py::test_child"]), ("(", [])],
)
def test_names_are_files_tests_and_definitions_but_nothing_private(sample, text, names):
    private = {".gitignore": "adult_notes.py\n", "adult_notes.py": "def adult_x(): ...\n"}
    tree = Tree(sample.ages().write({**private, "adult.pem": "", "docs/adults.md": ""}).root)
    found = names_like(text, tree.snapshot(), ["test_ages.py::test_child"], tree.is_ignored)
    assert [each["name"] for each in found] == names


def test_namesakes_are_told_apart_by_their_class_and_file(sample):
    source = "class {}:\n    def total(self): ...\n\n\ndef total(): ...\n"
    tree = Tree(sample.write({"a.py": source.format("Bill"), "b.py": source.format("Cart")}).root)
    found = names_like("total", tree.snapshot(), [], tree.is_ignored)
    assert sorted(f"{each['detail']} {each['name']}" for each in found) == [
        *("a.py Bill.total", "a.py total", "b.py Cart.total", "b.py total")
    ]
