"""Says why a patch that passes may have done so by chance."""

import itertools

from greenloop.agents.repair.search import Found

THIN = "Thin evidence"
_FEW_TESTS = 2  # a long shot seldom cures more by chance
_RARE_SLIP = 3.5  # the cost above which a kind of slip is no everyday one
_UNLIKELY_LINE = 3.5  # what the line's rank may add to that


def doubts(found: Found) -> str:
    """A sentence, or nothing. The more edits are tried, the likelier one is to pass by chance."""
    steps = found.steps
    lone = [each for each in steps if len(each.tests) <= _FEW_TESTS]
    reasons = {
        "few slips are of this kind": any(each.mutation.cost > _RARE_SLIP for each in lone),
        "little points at the line": any(
            each.price - each.mutation.cost > _UNLIKELY_LINE for each in lone
        ),
        "its edits may be masking a single fault": any(
            set(one.tests) & set(other.tests) for one, other in itertools.combinations(steps, 2)
        ),
        "time ran out before its rivals were tried": found.hurried,
    }
    given = [reason for reason, holds in reasons.items() if holds]
    return f"{THIN}: {'; '.join(given)}. " if given else ""
