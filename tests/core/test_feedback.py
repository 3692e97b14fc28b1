import pytest

from greenloop.core.execution import Attempt, ExecutorOutput
from greenloop.core.feedback import feedback
from greenloop.core.findings import Finding
from greenloop.core.plan import Request
from greenloop.core.verdict import Validation
from greenloop.session.plain_fix import as_plain_fix


def attempt(number, *findings):
    validation = Validation(status="failure", reason="bad", findings=findings)
    output = ExecutorOutput(success=True)
    return Attempt(task_id="T", number=number, executor="e", output=output, validation=validation)


def finding(kind, name, **more):
    return Finding(source="pytest", id=name, kind=kind, message=f"about {name}", **more)


def test_errors_come_once_each_and_the_most_severe_first():
    text = feedback(
        [
            attempt(
                1,
                finding("diagnostic", "lint"),
                finding("test", "a"),
                finding("test", "z", old=True),
            ),
            attempt(2, finding("test", "a"), finding("syntax", "colon")),
        ]
    )
    heads = [line for line in text.split("\n") if line.startswith("- ")]
    assert heads == ["- [attempt 2] colon", "- [attempt 1, 2] a", "- [attempt 1] lint"]
    assert text.count("Hint:") == 3


def test_a_noisy_attempt_does_not_crowd_out_another():
    noise = [finding("test", f"noise{n}") for n in range(500)]
    text = feedback([attempt(1, *noise), attempt(2, finding("test", "signal"))], tokens=300)
    assert "signal" in text
    assert len(text) < 1000
    assert text.endswith("more errors.")


@pytest.mark.parametrize(
    ("goal", "means"),
    [
        ("Run pytest and fix failing tests", True),
        ("make the tests pass, please!", True),
        ("Fix the lint errors", True),
        ("Make the tests fail", False),
        ("Make tests", False),
        ("Fix the failing tests and add a cache", False),
        ("Run the tests", False),
        ("fix it", False),
    ],
)
def test_only_a_goal_that_says_no_more_is_taken_as_a_plain_fix(goal, means):
    assert (as_plain_fix(Request(kind="run", goal=goal)) is not None) is means
