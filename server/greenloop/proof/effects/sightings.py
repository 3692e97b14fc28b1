"""Sets one test's two records side by side."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from greenloop.core.effects import Border
from greenloop.proof.effects.scenes import UNSEEN, Record, Scene
from greenloop.proof.effects.sql import Statements, table_of
from greenloop.proof.effects.trees import Delta, deltas


class Sighting(NamedTuple):
    test: str
    scene: Scene  # The one with the change.
    border: Border
    delta: Delta

    @property
    def place(self) -> tuple[object, ...]:
        """The same for every item of a list, and for every request to a route."""
        path = tuple(each for each in self.delta.path if isinstance(each, str))
        route = self.scene.request.partition(" ")[0], self.scene.route
        return self.border, self.delta.how, path, route

    @property
    def signature(self) -> tuple[object, ...]:
        return self.test, self.place, self.delta.mark


def sightings_in(
    test: str, old: Record, new: Record, is_whole: bool, public: Collection[str]
) -> Iterator[Sighting]:
    """A test that fails without the change has left a record that is not whole."""
    for was, now in zip(old.requests, new.requests, strict=False):
        if not (was.status and now.status):
            return
        if was.status != now.status:  # All that follows is a consequence.
            pair = str(was.status), str(now.status)
            yield Sighting(test, now, "status", Delta("value", (), *pair, pair))
            return
        if (was.route, was.request.split()[0]) != (now.route, now.request.split()[0]):
            return
        yield from (Sighting(test, now, *each) for each in _of_scenes(was, now))
    if is_whole:
        yield from (Sighting(test, new.own, *each) for each in _of_scenes(old.own, new.own))
    for function in filter(public.__contains__, new.calls):
        scene = Scene(function=function)
        yield from (Sighting(test, scene, "result", d) for d in _of_calls(function, old, new))


def _of_scenes(old: Scene, new: Scene) -> Iterator[tuple[Border, Delta]]:
    is_sorted_anew = old.statements.orders != new.statements.orders
    trees: dict[Border, tuple[object, object]] = {
        "response": (old.body, new.body),
        "header": (old.headers, new.headers),
        "mail": (old.sent["mail"], new.sent["mail"]),
        "outgoing": (old.sent["outgoing"], new.sent["outgoing"]),
        "file": (old.files, new.files),
    }
    for border, (was, now) in trees.items():
        for delta in deltas(was, now, is_sorted_anew and border == "response"):
            if border == "file" and delta.how in ("added", "removed"):
                delta = delta._replace(mark=delta.path)
            yield border, delta
    yield from _of_statements(old.statements, new.statements)
    yield from _of_messages(old.said - new.said, new.said - old.said)


def _of_statements(old: Statements, new: Statements) -> Iterator[tuple[Border, Delta]]:
    for key in sorted(old.rows.keys() | new.rows.keys()):
        counts = old.rows[key], new.rows[key]
        if counts[0] != counts[1]:
            yield "rows", Delta("count", key, str(counts[0]), str(counts[1]), counts)
    # A column that only one side writes may well keep its value.
    for key in sorted(old.written.keys() & new.written.keys()):
        was, now = sorted(old.written[key], key=repr), sorted(new.written[key], key=repr)
        if len(was) == len(now):
            gone, come = [v for v in was if v not in now], [v for v in now if v not in was]
            for pair in zip(gone, come, strict=False):
                yield from (("column", each) for each in deltas(*pair, False, key))
    if old.rows == new.rows:  # Or else the rows have told of it.
        for key in old.conditions_lost_in(new):
            yield "queries", Delta("removed", key, "", "", key)
    # Fewer queries are no cause for a remark, and nor is a single new one.
    growth = new.queries.total() - old.queries.total()
    if growth > 0:
        shape, times = max(new.queries.items(), key=lambda q: (q[1] - old.queries[q[0]], q[1]))
        is_repeated = times > max(old.queries[shape], 1)
        if growth > 1 or is_repeated:
            path = (table_of(shape), times) if is_repeated else ()
            yield "queries", Delta("count", path, str(old.total), str(new.total), growth)


def _of_messages(
    gone: set[tuple[str, str, str]], come: set[tuple[str, str, str]]
) -> Iterator[tuple[Border, Delta]]:
    borders: tuple[Border, ...] = ("log", "warning")
    for border in borders:
        was, now = (sorted(each[1:] for each in side if each[0] == border) for side in (gone, come))
        if len(was) == len(now):
            for (old_level, before), (level, after) in zip(was, now, strict=True):
                pair = f"{old_level}: {before}", f"{level}: {after}"
                yield from ((border, each) for each in deltas(*pair, False))
        elif len(now) > len(was):
            yield border, Delta("added", now[-1][:1], "", now[-1][1])
        else:
            yield border, Delta("removed", was[-1][:1], was[-1][1], "")


def _of_calls(function: str, old: Record, new: Record) -> Iterator[Delta]:
    """Only if it was called in the very same way can a result be laid at its own door."""
    calls = new.calls[function]
    if old.calls.get(function) == calls:
        for number, after in new.results[function].items():
            before = old.results[function].get(number, UNSEEN)
            if before != after and UNSEEN not in (before, after):
                given = (v for name, v in calls[number - 1].items() if name not in ("self", "cls"))
                yield Delta("value", (", ".join(given),), before, after, (before, after))
