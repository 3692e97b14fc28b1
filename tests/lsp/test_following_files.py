"""However the editor's text and the disk move, the marks end as those of what the user has."""

import asyncio
import itertools
import random

import pytest
from lsprotocol import types

from support.agreement import plain_pytest, verdict_in
from support.environment import PYTHON
from support.projects import BAD, FAILING, GOOD, Sample

TEST = """\
import pytest
import listed, called

@pytest.mark.parametrize("n", [listed.value()])
def test_{0}(n):
    assert False

def test_called():
    assert called.value() % 2
"""
TEST_FILES = ("test_one.py", "test_two.py")
FILES = ("listed.py", "called.py", *TEST_FILES)


class User:
    """Each text has a number of its own, which shows in the ids of the tests that fail."""

    def __init__(self, sample, rng):
        self.sample, self.rng, self.numbers = sample, rng, itertools.count()
        self.typed = set()  # The files with unsaved typing.
        self.editor = None

    def new_text(self, name):
        template = TEST if name in TEST_FILES else "def value():\n    return {0}\n"
        return template.format(next(self.numbers))

    def is_open(self, name):
        return self.editor.uri(name) in self.editor.buffers

    def exists(self, name):
        return (self.sample.root / name).exists()

    def open(self, name):
        if self.exists(name) and not self.is_open(name):
            self.editor.open(name)

    def type(self, name):
        self.open(name)
        if self.is_open(name):
            self.editor.type(name, self.editor.text(name), self.new_text(name))
            self.typed.add(name)

    def save(self, name):
        if self.is_open(name):
            self.editor.save(name)
            self.typed.discard(name)

    def close(self, name):
        if self.is_open(name):
            self.editor.close(name)
            self.typed.discard(name)

    def write_outside(self, name):
        self.sample.write({name: self.new_text(name)})

    def reload(self, name):
        """An editor takes the disk's text some time after a change, or when told to revert."""
        if self.is_open(name) and self.exists(name):
            self.editor.type(name, self.editor.text(name), self.sample.read(name))
            self.typed.discard(name)

    def delete(self, name):
        (self.sample.root / name).unlink(missing_ok=True)

    def rename(self, name):
        if name in TEST_FILES and self.exists(name):
            (other,) = set(TEST_FILES) - {name}
            (self.sample.root / name).replace(self.sample.root / other)

    async def act(self):
        moves = [self.open, self.close, self.reload, self.delete, self.rename]
        moves += [self.type, self.save, self.write_outside] * 2
        self.rng.choice(moves)(self.rng.choice(FILES))
        # The server has then read that message, and may or may not have heard from the disk.
        await self.editor.command("history", view="none")
        if self.rng.random() < 0.3:
            await self.editor.warm()

    def files(self):
        on_disk = {name: self.sample.read(name) for name in FILES if self.exists(name)}
        return on_disk | {name: self.editor.text(name) for name in self.typed}


@pytest.mark.seeds(2)
async def test_any_order_of_events_ends_at_the_verdict_of_what_the_user_has(
    sample, editors, tmp_path, seed
):
    user = User(sample, random.Random(seed))
    sample.write({name: user.new_text(name) for name in FILES[:3]})
    sample.write({"test_always.py": "def test_always():\n    assert True\n"})
    editor = user.editor = await editors(sample.root, settings={"skipChecks": ["ruff"]})
    for name in (*FILES[:3], "test_always.py"):
        editor.open(name)
    await editor.finish("check")

    for number in range(4):
        for _ in range(6):
            await user.act()
        if user.typed:  # Typing alone starts no check.
            editor.save("test_always.py")
        has = Sample(tmp_path / f"has-{number}").write(
            user.files() | {"test_ok.py": "test_ok = int"}
        )
        expected = (await asyncio.to_thread(plain_pytest, has.root, PYTHON)).failing

        def agrees(expected=expected):
            latest = editor.heard["verdict"][-1]
            marked = {name for name in FILES if editor.marks(name)}
            return (
                verdict_in(latest).failing == expected
                and set(latest["unsaved"]) == user.typed
                and marked == {test.partition("::")[0] for test in expected}
            )

        await editor.until(agrees, patience=30)


async def test_a_verdict_on_unsaved_text_says_so_and_ends_with_that_text(sample, editors):
    editor = await editors(sample.ages(BAD).root)
    editor.open("ages.py")
    editor.open("test_ages.py")
    editor.type("ages.py", BAD, GOOD)
    green = await editor.save_and_check("test_ages.py")
    assert (green["outcome"], green["unsaved"]) == ("passed", ["ages.py"])
    assert "rests on unsaved text in ages.py" in green["summary"]
    assert (await editor.status("green"))["text"].endswith(", unsaved")

    since = len(editor.heard["verdict"])
    editor.close("ages.py")
    red = await editor.next_check(since)
    assert (verdict_in(red).failing, red["unsaved"]) == ({FAILING}, [])

    # What is typed during a save still counts as unsaved.
    editor.open("ages.py")
    editor.type("ages.py", BAD, GOOD)
    assert (await editor.save_and_check("ages.py"))["outcome"] == "passed"
    document = types.TextDocumentIdentifier(editor.uri("ages.py"))
    manual = types.TextDocumentSaveReason.Manual
    editor.client.text_document_will_save(types.WillSaveTextDocumentParams(document, manual))
    editor.type("ages.py", GOOD, BAD)
    since = len(editor.heard["verdict"])
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(document))
    verdict = await editor.next_check(since)
    assert (verdict["outcome"], verdict["unsaved"]) == ("failed", ["ages.py"])
