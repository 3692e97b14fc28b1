"""The engine names a remedy, and each front end words it for itself."""

import greenloop

GOAL = "Add a function that greets"


async def test_no_front_end_is_told_to_use_anothers_controls(sample, editors):
    terminal = sample.ages().ask("run", GOAL)
    assert sample.ask("show")["summary"] == terminal["summary"]  # It outlasts the process.
    editor = await editors(sample.root)
    in_editor = await editor.finish("run", goal=GOAL)
    library = await greenloop.arun(GOAL, sample.root)

    assert terminal["outcome"] == in_editor["outcome"] == library.outcome == "blocked"
    summaries = terminal["summary"], in_editor["summary"], library.summary
    for words, expected in (
        ("--executor", [True, False, False]),
        ("`greenloop fix`", [True, False, False]),
        ("the executor setting", [False, True, False]),
        ("pass an `executor`", [False, False, True]),
        ("ANTHROPIC_API_KEY", [True, False, True]),
    ):
        assert [words in summary for summary in summaries] == expected, words
