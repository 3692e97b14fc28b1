"""A request, and the plan that serves it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, model_validator

from greenloop.core.behaviour import Pin
from greenloop.core.consent import TEST_CHANGE, Consent
from greenloop.core.conversation import Answer, EarlierRun
from greenloop.core.findings import Finding
from greenloop.core.value import Value
from greenloop.core.words import few, some

ANYWHERE = "**"
MAX_TASKS = 30
Flags = tuple[tuple[str, str | bool], ...]


class DoneWhen(Value):
    kind: Literal[
        "tests_pass", "red_to_green", "test_fails", "diagnostic_gone", "path_exists", "path_absent"
    ]
    items: tuple[str, ...] = Field(
        default=(), description="Test ids, diagnostic ids or paths, as the kind requires."
    )

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.items and self.kind != "tests_pass":
            raise ValueError(f"{self.kind} needs at least one item")
        return self

    def __str__(self) -> str:
        return self._with(some(self.items, 8))

    @property
    def in_brief(self) -> str:
        return self._with(few(self.items))

    def _with(self, items: str) -> str:
        if not self.items:
            return "the tests that passed still pass"
        wording = {
            "tests_pass": "these tests pass",
            "red_to_green": "these tests pass, and fail without the change",
            "test_fails": "this new test fails",
            "diagnostic_gone": "this diagnostic is gone",
            "path_exists": "this path exists",
            "path_absent": "this path is absent",
        }
        return f"{wording[self.kind]}: {items}"


class Task(Value):
    id: str = ""
    name: str
    kind: Literal["modify", "create", "remove", "research"] = "modify"
    files: tuple[str, ...] = ()
    instruction: str = Field(min_length=1)
    evidence: tuple[str, ...] = Field(default=(), description="Places, each as file:line.")
    done_when: DoneWhen | None = Field(default=None, description="Null for research only.")
    adjacent: tuple[str, ...] = Field(default=(), description="Files that it may also edit.")
    context: str = ""

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        if self.kind != "research" and (self.done_when is None or not self.files):
            raise ValueError(f"the task {self.name!r} needs files and a done_when")
        return self

    def may_edit(self, path: str) -> bool:
        allowed = () if self.kind == "research" else (*self.files, *self.adjacent)
        return any(path == each or ("*" in each and fnmatchcase(path, each)) for each in allowed)

    def widened_by(self, paths: Iterable[str]) -> "Task":
        new = dict.fromkeys(path for path in paths if not self.may_edit(path))
        return self.model_copy(update={"adjacent": (*self.adjacent, *new)})


Intent = Literal["refactoring", "changed_expectations", "silencing"]


class Plan(Value):
    goal: str = ""
    summary: str = ""
    intends: tuple[Intent, ...] = ()  # What the goal itself calls for, in the planner's reading.
    tasks: tuple[Task, ...] = ()
    question: str = ""  # asked in place of tasks when the goal is vague
    answer: Answer | None = None  # given in place of tasks when the goal is a question

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if len(self.tasks) > MAX_TASKS:
            raise ValueError(f"a plan has at most {MAX_TASKS} tasks")
        edits = any(task.kind != "research" for task in self.tasks)
        if not (edits or self.question or self.answer):
            raise ValueError("a plan needs a task that edits, or a question")
        return self

    def numbered(self, first: int) -> "Plan":
        """Ids are ours, so that they stay unique across a run's plans."""
        numbered = enumerate(self.tasks, first)
        tasks = tuple(task.model_copy(update={"id": f"PLAN-{n:03}"}) for n, task in numbered)
        return self.model_copy(update={"tasks": tasks})

    def struck_from(self, proposed: "Plan") -> list[str]:
        """What the user took out of a plan to make this one. A reworded task is still there."""
        words = {text for task in self.tasks for text in (task.name, task.instruction)}
        gone = [task for task in proposed.tasks if not {task.name, task.instruction} & words]
        paths = [path for task in proposed.tasks for path in (*task.files, *task.adjacent)]
        barred = [path for path in paths if not any(task.may_edit(path) for task in self.tasks)]
        return [
            *(f"The task {task.name!r}: {task.instruction}" for task in gone),
            *(f"Editing {path}" for path in dict.fromkeys(barred)),
        ]


class Request(Value):
    kind: Literal["fix", "run", "plan", "verify", "ask"]
    goal: str = ""  # empty when the work is to fix what the checks find
    targets: tuple[str, ...] = ()  # test ids, diagnostic ids or paths
    diagnostics: tuple[Finding, ...] = ()  # named by the editor; they may be another server's
    plan: Plan | None = None
    guidance: str = ""
    executor: str | None = None
    allow: tuple[str, ...] = ()  # the ids and kinds of what the user consents to
    refused: tuple[tuple[str, str], ...] = ()  # the ids of what they refuse, each with the reason
    packages: tuple[str, ...] = ()  # the requirements that they have approved
    flags: Flags = ()  # those of the command line, which `resume` keeps
    require_green: bool = False  # an old failure counts against the patch too
    same_behaviour: bool = False  # so does any call that ends otherwise with it
    propose: bool = False  # for `verify`: a model looks for such calls first
    fixes: Literal["", "ruff", "diagnostics", "everything"] = ""  # by default, tests come first
    staged: bool = False  # for `verify`: the patch is git's index, set against `against`
    against: str = ""  # for `verify`: the patch is the working tree, set against this commit
    may_be_empty: bool = False  # for `verify`: if nothing differs, that passes
    pins: tuple[Pin, ...] = ()  # for `verify`: the patch is a new test for each of these
    on_top_of: str = ""  # and it includes the patch of this run, which has not been applied
    part_of: str = ""  # for `verify`: the patch is a part of this run's,
    only: tuple[str, ...] = ()  # namely these files, and these hunks as path:number
    background: bool = False  # started by a save, not by the user
    after: str = ""  # the run that this one follows up
    earlier: tuple[EarlierRun, ...] = ()  # that run and those before it, which the session fills in
    approve_plans: bool = False  # a new plan waits for the user, as the first one did

    @property
    def tests_may_change(self) -> bool:
        return TEST_CHANGE in self.allow

    @property
    def follows(self) -> str:
        """The run before this one in their conversation."""
        return self.after or self.part_of or self.on_top_of

    def allows(self, item: Consent) -> bool:
        return item.id in self.allow or item.kind in self.allow

    @property
    def title(self) -> str:
        named = [*self.targets, *(each.message for each in self.diagnostics)]
        if self.pins:
            return f"Pin {some([each.difference.call for each in self.pins])}"
        if self.part_of:
            hunks = [re.sub(r"(.*):(\d+)$", r"hunk \2 of \1", each) for each in self.only]
            return f"Take {some(hunks)}"
        if self.staged:
            return "Verify the staged changes"
        if self.kind == "verify":
            return f"Verify the tree against {self.against}" if self.against else "Verify a patch"
        return self.goal or (f"Fix {some(named)}" if named else "Fix what the checks find")
