"""The forms in which each role answers, and how one is read from a reply."""

import json
import re
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, field_validator, model_validator

from greenloop.agents.direct import the_whole_goal
from greenloop.core.execution import QUOTED_LINES, Adaptation, Blocker
from greenloop.core.plan import Intent, Plan, Task
from greenloop.core.value import Value
from greenloop.core.words import clip

Answer = TypeVar("Answer", bound=BaseModel)
_NOISE = ("title", "minLength", "minimum", "minItems")
BLOCKED = re.compile(r"^\W*BLOCKED:\W*(\S.*)", re.MULTILINE)
_LONGEST_REPORT = 6000


class Report(Value):
    status: Literal["SUCCESS", "BLOCKED", "FAILED"]
    output: str = Field(description="What you did or found, and what the programmer should know.")
    unclear: bool = False
    blockers: tuple[Blocker, ...] = ()
    adaptations: tuple[Adaptation, ...] = ()
    packages: tuple[str, ...] = Field((), description="Those to install, such as httpx>=0.27.")

    @field_validator("output")
    @classmethod
    def _is_brief(cls, output: str) -> str:
        return clip(output, _LONGEST_REPORT)

    @field_validator("adaptations", mode="before")
    @classmethod
    def _quotes_few_lines(cls, adaptations: object) -> object:
        """The API does not enforce a list's length, so the lines nearest to the change are kept."""
        for each in adaptations if isinstance(adaptations, list) else ():
            match each:
                case {"lines_before": [*before], "lines_after": [*after]}:
                    each["lines_before"] = before[-QUOTED_LINES:] or [""]
                    each["lines_after"] = after[:QUOTED_LINES] or [""]
        return adaptations


class Explanation(Value):
    answer: str = Field(min_length=1, description="In plain text, for the programmer to read.")
    places: tuple[str, ...] = Field(description="The lines that bear it out, each as file:line.")


class Proposal(Value):
    summary: str = Field("", description="The approach, in one sentence.")
    question: str = Field("", description="Empty, unless the goal is too vague to plan.")
    intends: tuple[Intent, ...] = Field((), description="What the goal itself calls for.")
    tasks: tuple[Task, ...] = ()
    explanation: Explanation | None = Field(
        None, description="Null, unless the goal is a question."
    )

    @model_validator(mode="after")
    def _is_a_plan(self) -> Self:
        if not self.explanation:
            self.as_plan()
        return self

    def as_plan(self) -> Plan:
        tasks = () if self.question else self.tasks
        return Plan(summary=self.summary, intends=self.intends, question=self.question, tasks=tasks)


class Diagnosis(Value):
    root_cause: str
    alternative: str
    drop_tasks: tuple[str, ...] = Field((), description="Ids of finished tasks to take back.")


class Finished(Value):
    """The proposer has nothing to report, since only what was observed is shown."""

    finished: bool


def parse(text: str, form: type[Answer]) -> Answer | None:
    """The object in a reply, which may have prose around it. None if it has none of this form."""
    starts = [match.start() for match in re.finditer(r'\{\s*"', text)]
    for start in starts[:50]:
        try:
            found = json.JSONDecoder().raw_decode(text, start)[0]
        except (json.JSONDecodeError, RecursionError):
            continue
        if found.keys() & form.model_fields.keys():
            return form.model_validate(found)
    return None


def from_prose(text: str, form: type[Answer]) -> Answer:
    """An external agent may answer as it would to a person. Its words decide nothing anyway."""
    text, fields = text.strip(), dict[str, Any]()
    if form is Report and (blocked := BLOCKED.search(text)):
        fields = {"status": "BLOCKED", "output": "", "blockers": [{"reason": blocked[1]}]}
    elif form is Report:
        fields = {"status": "SUCCESS", "output": text}
    elif form is Explanation and text:
        fields = {"answer": text, "places": re.findall(r"[\w./-]+\.\w+:\d+", text)}
    elif form is Proposal and text.endswith("?"):
        fields = {"question": text}
    elif form is Proposal:
        fields = {"tasks": [the_whole_goal("Carry out the programmer's goal.")]}
    return form.model_validate(fields) if fields else form.model_validate_json(text)


def concise(schema: Any) -> Any:
    """Without the titles, which only repeat each field's name, and the lower bounds."""
    if isinstance(schema, list):
        return list(map(concise, schema))
    if not isinstance(schema, dict):
        return schema
    kept = (item for item in schema.items() if item[0] not in _NOISE or isinstance(item[1], dict))
    return {key: concise(value) for key, value in kept}
