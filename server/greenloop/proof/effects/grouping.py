"""Makes one effect of all the sightings that have one cause, and puts the gravest first."""

from collections.abc import Callable, Mapping, Sequence

from greenloop.core.difference import Function
from greenloop.core.effects import Effect
from greenloop.core.words import headline
from greenloop.proof.effects.sightings import Sighting
from greenloop.workspace.secrets import REDACTED
from greenloop.workspace.secrets.names import SECRET_NAME

_BY_GRAVITY = (
    *(
        "status",
        "rows",
        "response added",
        "queries removed",
        "mail count",
        "outgoing count",
        "queries",
    ),
    *("response removed", "response count", "column", "response", "header", "mail", "outgoing"),
    *("file", "log", "warning", "result"),
)
_LONGEST = 400


def _gravity(seen: Sighting) -> tuple[int, bool, int]:
    kind = f"{seen.border} {seen.delta.how}"
    rank = _BY_GRAVITY.index(kind if kind in _BY_GRAVITY else seen.border)
    growth = int(seen.delta.after) - int(seen.delta.before) if seen.delta.how == "count" else 0
    return rank, not seen.scene.request, -abs(growth)


def _causes(seen: Sighting) -> list[object]:
    """Two sightings that share any of these are taken to have one cause."""
    border, (how, path, before, after, mark) = seen.border, seen.delta
    causes: list[object] = [seen.place]
    if border == "result":
        return [seen.scene.function]
    if border in ("rows", "queries"):
        causes.append((border, how, path[: 2 if border == "rows" else 1] or seen.place))
    elif how in ("added", "removed"):
        causes.append((border, how, path[-1]))
    elif how in ("value", "text"):  # One value may be stored, returned, shown and mailed.
        causes.append(mark if isinstance(mark, tuple) else (before, after))
    if border == "response" and how in ("count", "order", "text"):
        causes.append((border, seen.place[-1], "its content"))
    return causes


def grouped(
    sightings: Sequence[Sighting],
    functions: Mapping[str, Function],
    is_pinned: Callable[[Sighting], bool],
) -> list[Effect]:
    """The first of the `functions` is blamed where a test has entered none."""
    at_a_border = {each.test for each in sightings if each.border != "result"}
    groups: list[list[Sighting]] = []
    owners: dict[object, list[Sighting]] = {}
    for seen in sorted(sightings, key=_gravity):
        if seen.border == "result" and seen.test in at_a_border:
            continue
        causes = _causes(seen)
        group = next((owners[each] for each in causes if each in owners), [])
        if not group:
            groups.append(group)
        group.append(seen)
        for each in causes:
            owners.setdefault(each, group)
    return [_as_an_effect(each, functions, any(map(is_pinned, each))) for each in groups]


def _as_an_effect(group: list[Sighting], functions: Mapping[str, Function], pinned: bool) -> Effect:
    test, scene, border, (how, path, before, after, _) = group[0]
    function = functions.get(scene.function) or next(iter(functions.values()))
    name = next((each for each in reversed(path) if isinstance(each, str)), "")
    if how in ("value", "text") and border != "result" and SECRET_NAME.search(name):
        before = after = REDACTED
    call = scene.request or test
    if border == "result":
        call, path = f"{function.function}({headline(str(path[0]))})", ()
    return Effect(
        **dict(function),
        call=call,
        before=headline(" ".join(before.splitlines()), _LONGEST),
        after=headline(" ".join(after.splitlines()), _LONGEST),
        pinned=pinned,
        test=test,
        border=border,
        how=how,
        part=path,
        elsewhere=len(
            {each.place[-1] for each in group if each.scene.request} - {group[0].place[-1]}
        ),
        framework=scene.framework,
        step=scene.step,
    )
