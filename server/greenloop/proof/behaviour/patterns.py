"""Makes up texts that a regular expression matches, or nearly does."""

import contextlib
import random
import re
import warnings
from typing import Any

# Python has no public parser for its own patterns. This one has kept its form since 1.6.
_PARSER: Any = vars(re)["_parser"]
_CATEGORIES = {"DIGIT": "0179", "SPACE": " \t\n", "WORD": "aZ_5é"}
_OTHERS = "aZ5 .-"


def texts_for(pattern: str, rng: random.Random, number: int) -> list[str]:
    """Nothing if it is no pattern. Anchors and lookarounds are passed over."""
    warnings.filterwarnings("ignore", module=__name__)  # A string that is none can look odd.
    with contextlib.suppress(re.error, RecursionError, OverflowError, ValueError):
        parsed = _PARSER.parse(pattern)
        return list(dict.fromkeys(_text(parsed, rng, {})[:200] for _ in range(number)))
    return []


def _text(parsed: Any, rng: random.Random, groups: dict[int, str]) -> str:
    return "".join(_piece(str(operator), value, rng, groups) for operator, value in parsed)


def _piece(operator: str, value: Any, rng: random.Random, groups: dict[int, str]) -> str:
    match operator:
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(rng.choice((*value, rng.randint(*value))))
        case "CATEGORY":
            return rng.choice(_CATEGORIES.get(str(value).removeprefix("CATEGORY_"), _OTHERS))
        case "IN" if str(value[0][0]) != "NEGATE":
            return _text([rng.choice(value)], rng, groups)
        case "IN" | "ANY" | "NOT_LITERAL":
            return rng.choice(_OTHERS)
        case "BRANCH":
            return _text(rng.choice(value[1]), rng, groups)
        case "SUBPATTERN":
            groups[value[0]] = _text(value[3], rng, groups)
            return groups[value[0]]
        case "GROUPREF":
            return groups.get(value, "")
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = value
            times = rng.randint(least, min(most, least + rng.choice((1, 2, 6))))
            return "".join(_text(inner, rng, groups) for _ in range(min(times, 40)))
    return ""
