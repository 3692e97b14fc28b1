"""Figures over a workspace's past runs."""

import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

from greenloop.core.feedback import label, mistakes_in
from greenloop.history.journal import StoredRun


def figures(runs: Iterable[StoredRun]) -> dict[str, Any]:
    outcomes: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    tally: Counter[str] = Counter()
    seconds, dollars = [], 0.0
    for stored in runs:
        state = stored.state
        outcomes[stored.entry.status] += 1
        seconds.append(stored.seconds)
        dollars += state.usage.dollars
        tally["tokens"] += state.usage.tokens
        if state.outcome == "verified" and state.attempts:
            retried = not all(attempt.succeeded for attempt in state.attempts)
            replanned = state.replan_reason is not None
            without_replan = "after_retry" if retried else "first_try"
            tally["after_replan" if replanned else without_replan] += 1
        for attempt in state.attempts:
            tally["blocks"] += attempt.output.status == "BLOCKED"
            tally["adaptations"] += len(attempt.output.adaptations)
            errors.update({label(error) for error in mistakes_in(attempt, state)})
    return {
        "runs": outcomes.total(),
        "outcomes": dict(outcomes.most_common()),
        "verified": {key: tally[key] for key in ("first_try", "after_retry", "after_replan")},
        "blocks": tally["blocks"],
        "adaptations": tally["adaptations"],
        "common_errors": dict(errors.most_common(5)),
        "median_seconds": round(statistics.median(seconds), 1) if seconds else 0,
        "total_seconds": round(sum(seconds), 1),
        "tokens": tally["tokens"],
        "dollars": round(dollars, 4),
    }


def figures_in_words(found: dict[str, Any]) -> list[str]:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in counts.items()) or "none"

    return [
        f"Runs: {found['runs']} ({listed(found['outcomes'])})",
        f"Verified: {listed(found['verified'])}",
        f"Blocks: {found['blocks']}",
        f"Adaptations: {found['adaptations']}",
        f"Common errors: {listed(found['common_errors'])}",
        f"Time: {found['median_seconds']} s a run at the median, {found['total_seconds']} s in all",
        f"Cost: {found['tokens']:,} tokens, about ${found['dollars']:.2f}",
    ]
