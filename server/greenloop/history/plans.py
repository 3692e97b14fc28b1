"""Plans as files that the user can edit and run."""

import json
from pathlib import Path

from pydantic import ValidationError

from greenloop.core.errors import GreenloopError
from greenloop.core.plan import Plan
from greenloop.core.state import RunState
from greenloop.core.value import explain
from greenloop.workspace.places import data_folder
from greenloop.workspace.text import legible, read_text

FORMAT = 1
MAX_PLAN_BYTES = 2**20


def plan_name(state: RunState) -> str:
    """A replan has a file of its own, so that it overwrites nothing that the user has edited."""
    return f"{state.run_id}-{len(state.reflections) + 1}" if state.reflections else state.run_id


def saved_goal(state: RunState) -> str:
    return state.request.goal or "Fix the failing checks"


def save_plan(state: RunState) -> Path:
    """Writes the run's plan unless the file is there, since the user may have edited it."""
    assert state.plan is not None
    path = data_folder() / "plans" / f"{plan_name(state)}.json"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        plan = state.plan.model_dump(mode="json", exclude={"question", "answer"})
        content = {"version": FORMAT, **plan, "goal": saved_goal(state)}
        path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
    return path


def read_plan(path: Path, unsaved: str | None = None) -> Plan:
    try:
        with path.open("rb") as file:  # It may be a pipe, which has no size to ask for.
            data = file.read(MAX_PLAN_BYTES + 1)
        if max(len(data), len(unsaved or "")) > MAX_PLAN_BYTES:
            raise GreenloopError(f"The plan {path} is over 1 MB. Split it.")
        content = json.loads(unsaved or legible(read_text(data)))
        version = content.pop("version", FORMAT) if isinstance(content, dict) else FORMAT
        if not isinstance(version, int | float) or version < FORMAT:
            raise GreenloopError(f"Correct the plan {path}: version must be the number {FORMAT}.")
        if version > FORMAT:
            raise GreenloopError(f"The plan {path} is from a newer greenloop. Upgrade this one.")
        plan = Plan.model_validate(content)
    except OSError as error:
        message = f"The plan {path} cannot be read: {error.strerror}. Check the path."
        raise GreenloopError(message) from None
    except ValidationError as error:
        raise GreenloopError(f"Correct the plan {path}: {explain(error)}.") from None
    except (ValueError, RecursionError) as error:
        message = f"Correct the plan {path}, which is not valid JSON: {error}."
        raise GreenloopError(message) from None
    return plan.model_copy(update={"goal": plan.goal or plan.summary or "Follow the plan"})
