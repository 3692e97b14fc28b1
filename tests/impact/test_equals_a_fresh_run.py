import asyncio
import random
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from support.editor import open_editor
from support.generated import failing_in_a_fresh_run, generate, random_edit, with_answers
from support.projects import Sample


async def edit_at_random(sample, rng, edits):
    original = with_answers(sample, generate(rng))
    current = dict(original)
    editor = await open_editor(sample.root, settings={"skipChecks": ["ruff"]})
    try:
        for name in original:
            editor.open(name)
        assert (await editor.finish("check"))["outcome"] == "passed"
        for _ in range(edits):
            await editor.warm()
            name, text = random_edit(rng, original, current)
            editor.type(name, current[name], text)
            current[name] = text
            verdict = await editor.save_and_check(name)
            assert {f["id"] for f in verdict["findings"]} == failing_in_a_fresh_run(sample.root), (
                name,
                text,
            )
            for finding in verdict["findings"]:
                assert "assert" in current[finding["path"]].split("\n")[finding["line"] - 1]
    finally:
        await editor.quit()


@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.integers(0, 10**6))
def test_the_quick_verdict_equals_a_fresh_full_runs(seed):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(edit_at_random(Sample(Path(folder).resolve()), random.Random(seed), 12))
