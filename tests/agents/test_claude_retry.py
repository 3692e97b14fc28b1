from support.projects import BAD, FAILING
from support.standin import DONE, edit


def test_a_wrong_attempt_is_retried_with_its_errors_on_top(sample, model):
    model.script(
        executor=[
            {"tool": "read_file", "input": {"path": "ages.py"}},
            edit("ages.py", "age > 18", "age > 16"),
            DONE,
            edit("ages.py", "age > 16", "age >= 18"),
            {"tool": "run_tests", "input": {"tests": [FAILING]}},
            DONE,
        ]
    )
    result = sample.ages().ask("fix", "--executor", "claude")

    assert result["outcome"] == "verified"
    assert [attempt["verdict"] for attempt in result["attempts"]] == ["failure", "success"]
    first, second = model.openings("executor")
    assert first.startswith("# Task PLAN-001")
    assert second.startswith("This is attempt 2 of 3.")
    before_the_task = second.partition("# Task")[0]
    assert "test_ages.py::test_child" in before_the_task
    assert "+    return age > 16" in before_the_task
    assert model.tool_results()[-1]["content"] == "1 passed."
    assert sample.read("ages.py") == BAD

    requests = model.bodies("executor")
    assert all(body["stream"] and body["system"][0]["cache_control"] for body in requests)
    assert all(
        (b["system"], b["tools"]) == (requests[0]["system"], requests[0]["tools"]) for b in requests
    )
    assert result["usage"]["cached_tokens"] > 0
