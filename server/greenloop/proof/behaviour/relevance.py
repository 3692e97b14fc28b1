"""Guesses from their words which tests come nearest to a change, as a search engine would."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from greenloop.proof.behaviour.focus import Focus
from greenloop.source.imports import module_name
from greenloop.source.syntax import last_name

_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}")
_MOST_TERMS = 80
_STEM = 5  # By so many letters, `splitter` finds `test_split`.
_LONGEST_TERM = 40  # A longer string is prose.


def relevance(focus: Focus, texts: Mapping[str, str]) -> dict[str, float]:
    """Scores each text, with its name. A term counts for more if it is rare, or in the name."""
    terms = _terms(focus).most_common(_MOST_TERMS)
    by_name, by_text = _scores(terms, {name: name for name in texts}), _scores(terms, texts)
    usual = sum(map(len, texts.values())) / max(len(texts), 1) + 1
    # A long text has more terms by chance.
    return {n: by_name[n] + by_text[n] / (0.5 + 0.5 * len(t) / usual) for n, t in texts.items()}


def _scores(terms: Iterable[tuple[str, int]], texts: Mapping[str, str]) -> dict[str, float]:
    lowered = {name: text.lower() for name, text in texts.items()}
    scores = dict.fromkeys(texts, 0.0)
    for term, weight in terms:
        having = [name for name, text in lowered.items() if term in text]
        for name in having:
            scores[name] += weight * math.log((len(texts) + 1) / len(having))
    return scores


def _terms(focus: Focus) -> Counter[str]:
    changed = [each.name for each in focus.subjects if each.is_changed]
    names = [part for each in changed for part in each.split(".") if not part.startswith("__")]
    names += map(module_name, focus.trees)
    functions = (each for each in focus.comparable if each.is_a_function)
    around = (n for each in functions for node in each.nodes for n in ast.walk(node))
    groups = (
        (1, _strings(around)),
        (2, focus.words),
        (2, (name for name in map(last_name, focus.changed_nodes) if len(name) > 3)),
        (4, (word[:_STEM] for name in names for word in _WORD.findall(name))),
        (6, _strings(focus.changed_nodes)),
        (8, names),
    )
    return Counter({term.lower(): weight for weight, terms in groups for term in terms})


def _strings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and 1 < len(text) < _LONGEST_TERM:
            yield text
            yield from _WORD.findall(text)
