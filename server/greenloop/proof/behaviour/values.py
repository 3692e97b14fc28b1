"""Invents values near a given one, and of its type. The changed code suggests which."""

import ast
import math
import random
import re
import string
from collections.abc import Iterable, Iterator
from typing import Any

from greenloop.proof.behaviour.focus import Focus
from greenloop.proof.behaviour.patterns import texts_for
from greenloop.source.syntax import is_constant

_ODD_CHARACTERS = " \n\t\\'\".,;:-+_/()[]{}<>#%*=0é漢"
_TOKEN = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
_LOOKS_LIKE_A_PATTERN = re.compile(r"\\[dswb.]|\[.+\]|\(.*\|.*\)|\(\?")
_LONGEST = 2000


class Hints:
    """Numbers and words from the code. Those on the changed lines are drawn more often."""

    def __init__(self, focus: Focus, rng: random.Random) -> None:
        self._rng = rng
        nodes = focus.all_nodes
        prose = {node.value for node in nodes if isinstance(node, ast.Expr) and is_constant(node)}
        self._near = self._expanded(_constants(n for n in focus.changed_nodes if n not in prose))
        self._far = self._expanded(_constants(n for n in nodes if n not in prose))
        self._one_sided = self._expanded(_on_one_side_only(focus, prose))
        self._one_sided[str] += _differing_letters(focus)
        self.knows_infinity = focus.mentions("isnan", "isinf", "isfinite", "inf", "nan")

    def _expanded(self, values: Iterable[object]) -> dict[type, list[Any]]:
        found: dict[type, list[Any]] = {str: [], float: []}
        for value in dict.fromkeys(values):
            if isinstance(value, bytes):
                value = value.decode("latin-1")
            if isinstance(value, str) and _LOOKS_LIKE_A_PATTERN.search(value):
                found[str] += texts_for(value, self._rng, 12)
            elif isinstance(value, str) and 0 < len(value) < 40:
                found[str].append(value)
            elif type(value) in (int, float) and abs(value) < 1e300:  # type: ignore[arg-type]
                found[float].append(value)
        return found

    def draw(self, kind: type, default: object) -> Any:
        pools = [pool[kind] for pool in (self._one_sided, self._near, self._far) if pool[kind]]
        return self._rng.choice(self._rng.choice(pools)) if pools else default

    def of_the_change(self, kind: type) -> Any:
        """None if the changed lines have no value of this kind."""
        pools = [pool[kind] for pool in (self._one_sided, self._near) if pool[kind]]
        return self._rng.choice(self._rng.choice(pools)) if pools else None

    def is_known(self, word: str) -> bool:
        """Whether the changed functions name it."""
        return any(each in self._far[str] for each in (word, word.upper(), word.lower()))


def _constants(nodes: Iterable[ast.AST]) -> list[object]:
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _on_one_side_only(focus: Focus, prose: set[ast.expr]) -> list[object]:
    found: list[object] = []
    for subject in focus.comparable:
        old, new = (_constants(n for n in ast.walk(e) if n not in prose) for e in subject.nodes)
        found += (each for each in (*old, *new) if (each in old) != (each in new))
    return found


def _differing_letters(focus: Focus) -> list[str]:
    """Where a string serves as a set of characters, as in `kind in "fFeE"`."""
    letters: set[str] = set()
    for subject in focus.comparable:
        old, new = (
            {c for c in _constants(ast.walk(n)) if isinstance(c, str)} for n in subject.nodes
        )
        if old - new and new - old:
            letters |= set("".join(old - new)) ^ set("".join(new - old))
    return sorted(letters)[:20]


def written(value: object) -> str:
    is_special = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if is_special else repr(value)


class Values:
    def __init__(self, focus: Focus, rng: random.Random) -> None:
        self._hints, self._rng = Hints(focus, rng), rng
        self._texts: dict[str, None] = {}

    def learn(self, values: Iterable[object]) -> None:
        """The tests' own texts have words in combinations that the code accepts."""
        texts = (each for each in values if isinstance(each, str))
        self._texts.update(dict.fromkeys(text for text in texts if len(_TOKEN.findall(text)) > 2))

    def aimed(self, value: Any) -> Any:
        """Puts a value from the changed lines where the code is likeliest to look at it."""
        rng, hints = self._rng, self._hints
        if type(value) in (int, float) and (limit := hints.of_the_change(float)) is not None:
            steps = (0, 1, -1) if isinstance(value, int) else (0, 0.1, -0.1, -0.01, 0.5, -0.5)
            return type(value)(rng.choice((1, 1, 1, -1)) * limit + rng.choice(steps))
        if isinstance(value, str) and (word := hints.of_the_change(str)):
            tokens = _TOKEN.findall(value) or [""]
            known = [
                at for at, token in enumerate(tokens) if token.strip() and hints.is_known(token)
            ]
            at = rng.choice(known) if known and rng.random() < 0.6 else rng.randrange(len(tokens))
            token, gap = tokens[at], " " if " " in value else ""
            tokens[at] = rng.choice((word, word, token + gap + word, word + gap + token))
            return "".join(tokens)[:_LONGEST]
        return self.near(value)

    def near(self, value: Any) -> Any:
        match value:
            case bool():
                return not value
            case int():
                return int(self._number(value, is_whole=True))
            case float():
                if self._hints.knows_infinity and self._rng.random() < 0.1:
                    return self._rng.choice((math.inf, -math.inf, math.nan))
                return float(f"{self._number(value, is_whole=False):.10g}")
            case str():
                return self._text(value)[:_LONGEST]
            case bytes():
                return self._text(value.decode("latin-1")).encode("latin-1", "replace")[:_LONGEST]
            case list() | tuple() | set():
                return type(value)(self._items(list(value)))
            case dict():
                return dict(self._pairs(value))
        return value

    def _number(self, value: float, is_whole: bool) -> float:
        rng = self._rng
        if not abs(value) < 1e300:
            return 0
        hint, power = self._hints.draw(float, 10), 10 ** rng.randint(0 if is_whole else -4, 9)
        step = 1 if is_whole else rng.choice((1, 0.5, 0.1, 0.01))
        sign, side = rng.choice((1, 1, 1, -1)), rng.choice((-1, 0, 1))
        choices = (
            rng.choice((0, 1, -1, 2)),
            value + rng.choice((-step, step)),
            -value,
            value * 2 if side else value // 2,
            sign * hint + side * step,
            sign * hint + side * step,
            hint * self._hints.draw(float, 2) + side * step,
            sign * rng.randint(0, 12) + side * step,
            sign * power + side * step if is_whole else power * (1 + side * step / 100),
            sign * float(f"{10 ** rng.uniform(0 if is_whole else -2, 8):.3g}"),
            value * rng.uniform(0, 2) if is_whole else round(value * rng.uniform(0, 2), 2),
        )
        return rng.choice(choices)

    def _text(self, value: str) -> str:
        rng, tokens = self._rng, _TOKEN.findall(value) or [""]
        at = rng.randrange(len(tokens))
        before, token, after = "".join(tokens[:at]), tokens[at], "".join(tokens[at + 1 :])
        word, odd = self._hints.draw(str, "a"), rng.choice(_ODD_CHARACTERS)
        digits = "".join(
            rng.choices(string.digits, k=rng.choice((1, 2, len(token), rng.randint(1, 9))))
        )
        cut = rng.randint(0, len(value))
        choices = [
            rng.choice(("", value.upper(), value.lower(), value.title(), value * 2, word)),
            rng.choice((value[:cut], value[cut:], before + after)),
            rng.choice((word + value, value + word)),
            before + word + after,
            before + rng.choice((word + token, token + word, f"{token} {word}")) + after,
            before + rng.choice((odd, odd + token, token + odd)) + after,
            before + rng.choice((token * 2, token.swapcase(), token[:-1])) + after,
            value[:cut] + rng.choice((word, odd)) + value[cut + rng.randint(0, 1) :],
        ]
        if len(tokens) > 2:
            for source in (value, rng.choice(list(self._texts) or [value])):
                choices.append(before + self._phrase_of(source) + token + after)
            choices.append(before + "".join(tokens[at + rng.randint(2, 8) :]))
        if gaps := list(re.finditer(r"\s+", value)):
            gap, other = rng.choice(gaps), rng.choice(("", "\n", "\t", "  "))
            choices.append(value[: gap.start()] + other + value[gap.end() :])
        if numbers := list(re.finditer(r"\d{1,30}", value)):
            found = rng.choice(numbers)
            others = (
                digits,
                str(self.near(int(found[0]))),
                "".join(rng.choices(string.digits, k=len(found[0]))),
            )
            choices += (value[: found.start()] + each + value[found.end() :] for each in others)
        return rng.choice(choices)

    def _phrase_of(self, text: str) -> str:
        """One of its lines, or a few of its tokens in a row."""
        rng, lines, tokens = self._rng, text.splitlines(keepends=True), _TOKEN.findall(text)
        if len(lines) > 1 and rng.random() < 0.3:
            return rng.choice(lines)
        at = rng.randrange(len(tokens))
        return "".join(tokens[at : at + rng.choice((2, 4, 8, 16, 32))])

    def _items(self, items: list[Any]) -> list[Any]:
        rng = self._rng
        if not items:
            return rng.choice(([0], [1, 2], ["a"]))
        at = rng.randrange(len(items))
        before, item, after = items[:at], items[at], items[at + 1 :]
        if rng.random() < 0.5:
            return [*before, self.near(item), *after]
        choices: tuple[list[Any], ...] = (
            [],
            [item],
            before + after,
            [*items, item],
            [*items, self.near(item)],
            items[::-1],
        )
        return rng.choice(choices)

    def _pairs(self, table: dict[Any, Any]) -> list[tuple[Any, Any]]:
        pairs, rng = list(table.items()), self._rng
        if not pairs:
            return [(self._hints.draw(str, "a"), 1)]
        key, value = pairs.pop(rng.randrange(len(pairs)))
        if rng.random() < 0.6:
            return list((table | {key: self.near(value)}).items())
        other = self.near(key), value
        return rng.choice(([], pairs, [*pairs, other], [*table.items(), other]))


def simpler(value: Any) -> Iterator[Any]:
    """Values of the same type that are quicker to read."""
    match value:
        case bool():
            return
        case int() | float() if abs(value) < 1e300:
            rounded = (float(f"{value:.{digits}g}") for digits in (1, 2, 4))
            yield from map(type(value), (0, 1, -1, value // 2, abs(value), *rounded))
        case str() | bytes() | list() | tuple():
            for size in dict.fromkeys((len(value), len(value) // 2, len(value) // 4, 1)):
                starts = range(0, len(value), size) if size else range(0)
                yield from (value[:at] + value[at + size :] for at in starts[:12])  # type: ignore[operator]
        case dict():
            yield from ({k: v for k, v in value.items() if k != key} for key in list(value)[:12])
