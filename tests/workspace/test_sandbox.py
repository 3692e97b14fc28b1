"""A sandbox ends up equal to its snapshot, however the last holder has left it."""

import threading
from dataclasses import replace

from greenloop.core.edits import Edit
from greenloop.workspace.sandbox import Sandbox
from greenloop.workspace.tree import Tree


def test_closing_does_not_wait_for_a_copy_and_the_next_holder_finishes_it(sample):
    tree = Tree(sample.root)
    files = {f"data/{number}.txt": b"%d" % number for number in range(9)}
    snapshot = tree.snapshot().with_edits(Edit(path=p, content=c) for p, c in files.items())
    first = Sandbox(tree.cache, "project", "check")
    closing = threading.Thread(target=first.close)

    class ClosesOnTheThirdFile(dict):
        def __getitem__(self, digest):
            if super().__getitem__(digest) == b"2":
                closing.start()
                while not first._is_closing:
                    pass
            return super().__getitem__(digest)

    def held_by(sandbox):
        return {f"data/{each.name}": each.read_bytes() for each in sandbox.root.glob("data/*")}

    first.sync(replace(snapshot, held=ClosesOnTheThirdFile(snapshot.held)))
    closing.join()
    assert len(held_by(first)) == 3

    second = Sandbox(tree.cache, "project", "check")
    second.sync(snapshot)
    second.close()
    assert (second.root, held_by(second)) == (first.root, files)
