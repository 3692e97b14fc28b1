"""Words one side of a difference as the statements of a test."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from greenloop.core.behaviour import Pin
from greenloop.core.difference import RAISES
from greenloop.core.errors import Refused
from greenloop.source.syntax import parse_or_empty, value_of

_BUILT_BY = re.compile(r"(?:datetime\.(date|time|datetime|timedelta)|Fraction)\([^.]*\)")
_A_DECIMAL = re.compile(r"Decimal\('[-\d.E+]+'\)")
_HAS_NO_VALUE = ("an iterator", "a function", "a module", "a file")
_AN_ARGUMENT = "its argument "


@dataclass
class Assertions:
    is_unittest: bool
    # It gives the import that a class needs: nothing if it needs none, and None if it is not found.
    import_for: Callable[[str], str | None]
    imports: list[str] = field(default_factory=list)
    fixtures: list[str] = field(default_factory=list)

    def of(self, pin: Pin) -> list[str]:
        difference, expected = pin.difference, pin.expected
        call, observed = difference.call, difference.observed
        if "…" in expected or expected == "left alone" or observed.startswith("the file "):
            raise Refused("its value cannot be written out")
        other = difference.after if pin.keeps_before else difference.before
        if not observed or (call in observed and not difference.raises):
            return self._of_a_value(observed or call, expected, other)
        if observed == "its message":
            return self._raising(call, difference.raises, ast.literal_eval(expected))
        setup: list[str] = []
        if observed.startswith(_AN_ARGUMENT):
            observed = observed.removeprefix(_AN_ARGUMENT)
            setup, call = _with_a_named_argument(call, re.split(r"\W", observed)[0])
        acting = [
            *setup,
            *(self._raising(call, difference.raises) if difference.raises else [call]),
        ]
        if observed == "its output":
            self._needs("capsys")
            earlier = ["capsys.readouterr()"] if difference.setup else []
            reading = "out, err = capsys.readouterr()"
            return [*earlier, *acting, reading, self.equal("out + err", expected)]
        if observed == "its warnings":
            self._needs("recwarn")
            messages = [each.partition(": ")[2] for each in ast.literal_eval(expected)]
            said = "{str(each.message) for each in recwarn}"
            return [*acting, self.equal(f"sorted({said})", repr(sorted(messages)))]
        return [*acting, *self._of_a_value(observed, expected, other)]

    def _needs(self, fixture: str) -> None:
        if self.is_unittest:
            raise Refused(f"it needs pytest's {fixture}, which a TestCase cannot take")
        self.fixtures.append(fixture)

    def _of_a_value(self, code: str, expected: str, other: str) -> list[str]:
        if expected.startswith(RAISES):
            return self._raising(code, expected.removeprefix(RAISES))
        match parse_or_empty(code).body:
            case [ast.Expr(ast.Compare() | ast.BoolOp() | ast.IfExp() | ast.UnaryOp(ast.Not()))]:
                code = f"({code})"
            case [ast.Expr()]:
                pass
            case [_]:
                return [code]  # It is a statement, and all that it shows is that it does not raise.
            case _:
                raise Refused("what differs has no name in Python")
        return [self._assertion(code, expected, other)]

    def _assertion(self, code: str, expected: str, other: str) -> str:
        if expected in ("None", "True", "False"):
            return self.worded("assertIs({}, {})", "{} is {}", code, expected)
        if expected in _HAS_NO_VALUE:
            return self.worded("assertIsNotNone({})", "{} is not None", code)
        if kind := re.fullmatch(r"<(\w+)>", expected):
            if self._can_name(kind[1]):
                return self.worded("assertIsInstance({}, {})", "isinstance({}, {})", code, kind[1])
            return self.equal(f"type({code}).__name__", repr(kind[1]))
        value = value_of(expected)
        if value is not NotImplemented and value != value_of(other):  # Mind that 1 == 1.0.
            return self.equal(code, expected)
        if _A_DECIMAL.fullmatch(expected) and not _A_DECIMAL.fullmatch(other):
            self.imports.append("from decimal import Decimal")
            return self.equal(code, expected)
        if built := _BUILT_BY.fullmatch(expected):
            home, name = ("datetime", built[1]) if built[1] else ("fractions", "Fraction")
            self.imports.append(f"from {home} import {name}")
            return self.equal(code, expected.removeprefix("datetime."))
        return self.equal(f"repr({code})", repr(expected))

    def equal(self, code: str, expected: str) -> str:
        return self.worded("assertEqual({}, {})", "{} == {}", code, expected)

    def worded(self, for_unittest: str, for_pytest: str, *parts: str) -> str:
        template = f"self.{for_unittest}" if self.is_unittest else f"assert {for_pytest}"
        return template.format(*parts)

    def _raising(self, code: str, exception: str, message: str | None = None) -> list[str]:
        raises, error = "self.assertRaises", "caught.exception"
        if not self.is_unittest:
            raises, error = "pytest.raises", "caught.value"
            self.imports.append("import pytest")
        checks = [] if message is None else [self.equal(f"str({error})", repr(message))]
        if not self._can_name(exception):
            checks.append(self.equal(f"type({error}).__name__", repr(exception)))
            exception = "Exception"
        return [
            f"with {raises}({exception}){' as caught' if checks else ''}:",
            f"    {code}",
            *checks,
        ]

    def _can_name(self, kind: str) -> bool:
        statement = self.import_for(kind)
        self.imports += [statement] if statement else []
        return statement is not None


def _with_a_named_argument(call: str, name: str) -> tuple[list[str], str]:
    """A list that is written out in the call needs a name, to be looked at afterwards."""
    match parse_or_empty(call).body:
        case [ast.Expr(ast.Call(args=arguments, keywords=keywords))]:
            given = [*arguments, *(each.value for each in keywords)]
            displays = [e for e in given if isinstance(e, ast.List | ast.Dict | ast.Set)]
            if len(displays) == 1 and (text := ast.get_source_segment(call, displays[0])):
                return [f"{name} = {text}"], call.replace(text, name, 1)
    raise Refused(f"it is unclear which argument is {name}")
