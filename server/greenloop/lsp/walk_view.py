"""Answers a debugger's requests from a recorded test. A frame's id is its step's number plus 1."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from greenloop.core.errors import GreenloopError
from greenloop.core.words import printable, snake_case
from greenloop.history.summary import Json
from greenloop.lsp.folder import Folder
from greenloop.session.walk import Walk
from greenloop.workspace.spelling import real_path

_MOST_TARGETS = 200
_VARIES = "from another run of the test, in which some values were not the same"


class _Holder(NamedTuple):
    """A step's variables; or an expression's value there, or a part of that."""

    at: int
    expression: str = ""
    route: tuple[str, ...] = ()
    opened: Json | None = None


class WalkView:
    def __init__(self, folder: Folder, walk: Walk, start: int) -> None:
        self._folder, self._walk, self._at = folder, walk, start
        self._start = start
        self._holders: list[_Holder] = []
        self._breaks: dict[str, set[int]] = {}  # The steps, by each file.
        self._paths = list(dict.fromkeys(call.path for call in walk.calls))
        self._stop: Json | None = None

    async def answer(self, command: str, given: Json) -> Json:
        moves: dict[str, Callable[[int], int]] = {
            "next": self._walk.over,
            "stepIn": self._walk.into,
            "stepOut": self._walk.out,
            "stepBack": self._walk.back,
            "continue": self._next_break,
            "reverseContinue": self._last_break,
            "configurationDone": lambda at: at,
            "restart": lambda _: self._start,
            "pause": lambda at: at,
        }
        if command in moves:
            return self._go_to(moves[command](self._at))
        if command in ("disconnect", "setExceptionBreakpoints"):
            return {}
        if handler := getattr(self, f"on_{snake_case(command)}", None):
            return dict(await handler(given))
        raise GreenloopError(f"A walk through a recorded test cannot do {command}.")

    def take_stop(self) -> Json | None:
        stop, self._stop = self._stop, None
        return stop

    def _go_to(self, at: int) -> Json:
        walk, self._at = self._walk, at
        words = f"Step {at + 1:,} of {len(walk.steps):,}"
        if at == len(walk.steps) - 1:
            words += ", and later ones were not recorded" if walk.is_cut else ", the end"
        reason = "exception" if walk.steps[at].ending == "raises" else "step"
        self._stop = {"reason": reason, "description": words, "threadId": 1}
        return {}

    def _next_break(self, at: int) -> int:
        later = (step for steps in self._breaks.values() for step in steps if step > at)
        return min(later, default=len(self._walk.steps) - 1)

    def _last_break(self, at: int) -> int:
        return max((n for steps in self._breaks.values() for n in steps if n < at), default=0)

    async def on_threads(self, _: Json) -> Json:
        name = f"{self._walk.test.partition('::')[2]} ({self._walk.status})"
        return {"threads": [{"id": 1, "name": printable(name)}]}

    def _title(self, at: int) -> str:
        call, (time, times) = self._walk.call_at(at), self._walk.round_at(at)
        words = [f"{call.function} {self._walk.steps[at].ending}".strip()]
        words += [f"call {call.number:,} of {call.calls:,}"] if call.calls > 1 else []
        words += [f"round {time:,} of {times:,}"] if times > 1 else []
        return " · ".join(words)

    def _source(self, path: str) -> Json:
        """If the user has edited the file since, the text that ran is shown in its place."""
        document, then = self._folder.document(path), self._walk.snapshot
        latest = self._folder.state.checked or then
        is_edited = document.text != then.text(path) if document else False
        if is_edited or latest.entries.get(path) != then.entries.get(path):
            name = f"{Path(path).stem} (as it ran).py"
            return {"name": name, "sourceReference": self._paths.index(path) + 1}
        return {"name": Path(path).name, "path": str(self._folder.spelled / path)}

    def _path_of(self, source: Json) -> str:
        if number := source.get("sourceReference"):
            return self._paths[int(number) - 1]
        return self._folder.relative(real_path(source.get("path", ""))) or ""

    def _visits(self, source: Json, line: int) -> list[int]:
        path = self._path_of(source)
        if path not in self._paths:
            return []
        if not source.get("sourceReference"):
            line = self._folder.tracker(self._walk.snapshot, path).line_then(line) or 0
        return self._walk.visits(path, line)

    async def on_source(self, given: Json) -> Json:
        path = self._paths[given["sourceReference"] - 1]
        return {"content": self._walk.snapshot.source(path), "mimeType": "text/x-python"}

    async def on_stack_trace(self, given: Json) -> Json:
        stack, first = list(self._walk.stack(self._at)), given.get("startFrame", 0)
        frames = [
            {
                "id": at + 1,
                "name": self._title(at),
                "source": self._source(self._walk.call_at(at).path),
                "line": self._walk.steps[at].line,
                "column": 1,
            }
            for at in stack[first : first + (given.get("levels") or len(stack))]
        ]
        return {"stackFrames": frames, "totalFrames": len(stack)}

    async def on_set_breakpoints(self, given: Json) -> Json:
        """A hit count picks that time through the line."""
        steps, answers = set[int](), []
        for each in given.get("breakpoints", ()):
            visits, hit = self._visits(given["source"], each["line"]), each.get("hitCondition", "")
            if hit.strip().isdecimal():
                visits = visits[int(hit) - 1 : int(hit)]
            steps.update(visits)
            why = {} if visits else {"message": "This test does not come here."}
            answers.append({"verified": bool(visits), "line": each["line"], **why})
        self._breaks[self._path_of(given["source"])] = steps
        return {"breakpoints": answers}

    async def on_goto_targets(self, given: Json) -> Json:
        line = given["line"]
        visits = self._visits(given["source"], line)
        if len(visits) > _MOST_TARGETS:
            visits = [*visits[: _MOST_TARGETS // 2], *visits[-_MOST_TARGETS // 2 :]]
        targets = [{"id": at + 1, "label": self._title(at), "line": line} for at in visits]
        return {"targets": targets}

    async def on_goto(self, given: Json) -> Json:
        return self._go_to(self._step_of(given["targetId"]))

    def _step_of(self, number: int | None) -> int:
        if number is not None and not 0 < number <= len(self._walk.steps):
            raise GreenloopError("The test has no such step.")
        return self._at if number is None else number - 1

    def _reference(self, holder: _Holder) -> int:
        self._holders.append(holder)
        return len(self._holders)

    async def on_scopes(self, given: Json) -> Json:
        at = self._step_of(given["frameId"])
        name = "Locals" if at == self._at else "Locals, as this line began"
        scope = {"name": name, "presentationHint": "locals", "expensive": False}
        return {"scopes": [scope | {"variablesReference": self._reference(_Holder(at))}]}

    def _shown(self, text: str) -> str:
        return printable(self._walk.mask(text))

    def _variable(self, name: str, text: str, holder: _Holder | None = None) -> Json:
        shown = {"name": self._shown(name), "value": self._shown(text)}
        return shown | {"variablesReference": self._reference(holder) if holder else 0}

    async def on_variables(self, given: Json) -> Json:
        at, expression, route, opened = self._holders[given["variablesReference"] - 1]
        rows = []
        if not expression:
            for name, (text, opens) in (await self._walk.variables(at)).items():
                rows.append(self._variable(name, text, _Holder(at, name) if opens else None))
            return {"variables": rows}
        if opened is None or "parts" not in opened:
            opened = await self._walk.evaluate(at, expression, route)
        if opened.get("varies"):
            rows.append(self._variable("(note)", _VARIES))
        if "brief" in opened and opened["text"] != opened["brief"]:
            rows.append(self._variable("(repr)", opened["text"]))
        for part in opened["parts"]:
            inner = _Holder(at, expression, (*route, part["name"]), part) if part["opens"] else None
            rows.append(self._variable(part["name"], part["text"], inner))
        if opened["is_cut"]:
            rows.append(self._variable("…", "There is more. Evaluate a slice to see it."))
        return {"variables": rows}

    async def on_evaluate(self, given: Json) -> Json:
        at, expression = self._step_of(given.get("frameId")), given["expression"]
        if not expression.strip():
            raise GreenloopError("Give an expression of Python.")
        opened = await self._walk.evaluate(at, expression, ())
        text = opened["text"] + (f"  ({_VARIES})" if opened["varies"] else "")
        number = self._reference(_Holder(at, expression, (), opened)) if opened["parts"] else 0
        return {"result": self._shown(text), "variablesReference": number}

    async def on_origin(self, given: Json) -> Json:
        """Our own request: goes to the line that set a variable, of this step or of a holder's."""
        number = given.get("variablesReference")
        at, expression, _, _ = self._holders[number - 1] if number else _Holder(self._at)
        name = expression or given["name"]
        if name not in await self._walk.variables(at):
            raise GreenloopError(f"{name} is no variable of this function.")
        return self._go_to(await self._walk.origin(at, name))
