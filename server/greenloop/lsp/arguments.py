"""The one object that every `greenloop.*` command takes. docs/protocol.md says which reads what."""

from typing import Any, Literal

from greenloop.core.consent import with_test_changes
from greenloop.core.difference import Difference
from greenloop.core.effects import Effect
from greenloop.core.findings import Finding
from greenloop.core.plan import Task
from greenloop.core.value import Value


class Selection(Value):
    path: str
    first: int
    last: int


class Arguments(Value):
    uri: str | None = None  # any file or folder of the workspace that is meant
    run_id: str | None = None
    goal: str = ""
    after: str = ""  # the run that a goal or a question follows up
    guidance: str = ""
    targets: tuple[str, ...] = ()
    diagnostics: tuple[Finding, ...] = ()
    shown_in: str | None = None  # a path, for all that is marked in that file
    selection: Selection | None = None
    executor: str | None = None
    all: bool = False
    allow_unproven: bool = False
    allow_test_changes: bool = False
    allow: tuple[str, ...] = ()
    require_green: bool = False
    same_behaviour: bool = False
    old: bool = False
    call: str = ""
    difference: Effect | Difference | None = None  # that of a hint
    view: Literal["run", "diff", "plan", "reflection", "failure", "panel", "sides", "none"] = "run"
    turn: int | None = None  # that of the run, when the button was made
    tasks: tuple[Task, ...] | None = None  # the plan, as the user has edited it
    only: tuple[str, ...] = ()  # the files and hunks to take
    without: tuple[str, ...] = ()  # those to leave out, however the run comes to be applied
    text: str = ""  # a part of a name
    overwrite: tuple[str, ...] = ()  # the files in which an undo may drop the user's later edits
    line: int | None = None  # in the file `uri`, from 1
    on: bool | None = None
    key: str | None = None

    @property
    def consents(self) -> tuple[str, ...]:
        return with_test_changes(self.allow, self.allow_test_changes)

    @property
    def request_options(self) -> dict[str, Any]:
        """What any command that starts a run passes on to its `Request`."""
        names = {"guidance", "executor", "require_green", "same_behaviour"}
        return self.model_dump(include=names) | {"allow": self.consents}
