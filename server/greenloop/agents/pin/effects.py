"""Words an effect as a test: its model up to the request, then the framework's own assertion."""

import ast
import copy

from greenloop.agents.pin.assertions import Assertions
from greenloop.core.effects import Effect
from greenloop.core.errors import Refused
from greenloop.runner.ids import family
from greenloop.source.syntax import FunctionNode, first_line, unparse
from greenloop.workspace.secrets import REDACTED

_SENDS = ("get", "post", "put", "patch", "delete", "head", "options", "open", "request")


def pinning_test(
    model: FunctionNode, effect: Effect, keeps_before: bool, words: Assertions
) -> FunctionNode:
    """It is still named as its model is. Raises `Refused` with the reason."""
    if not effect.step:
        raise Refused("it was not seen in a request that the test itself makes")
    if effect.test != family(effect.test):
        raise Refused(f"{family(effect.test)} has other cases, which may differ")
    test = copy.deepcopy(model)
    block = _cut_after(test.body, first_line(model) + effect.step)
    request = unparse(_request_in(block.pop()))
    block += ast.parse("\n".join(_Pinning(effect, keeps_before, words).of(request))).body
    taken = [each.arg for each in test.args.args]
    end = len(taken) - len(test.args.defaults)
    test.args.args[end:end] = [ast.arg(each) for each in words.fixtures if each not in taken]
    return test


def _cut_after(block: list[ast.stmt], line: int) -> list[ast.stmt]:
    """Returns the innermost block, which now ends with the statement at that line."""
    block[:] = [each for each in block if each.lineno <= line]
    last = block[-1] if block else None
    if isinstance(last, ast.With | ast.AsyncWith):
        return _cut_after(last.body, line)
    if last is None or hasattr(last, "body"):
        raise Refused("its request is made in a loop or under a condition")
    return block


def _request_in(statement: ast.stmt) -> ast.expr:
    calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call)]
    if not calls:
        raise Refused("its request is no longer where it was")
    sending = [each for each in calls if getattr(each.func, "attr", "") in _SENDS]
    request: ast.expr = (sending[-1:] or calls)[0]
    awaits = (each for each in ast.walk(statement) if isinstance(each, ast.Await))
    return next((each for each in awaits if each.value is request), request)


class _Pinning:
    def __init__(self, effect: Effect, keeps_before: bool, words: Assertions) -> None:
        self._effect, self._words = effect, words
        sides = effect.before, effect.after
        self._expected, self._other = sides if keeps_before else sides[::-1]
        self._is_there = (effect.how == "added") != keeps_before
        self._is_django = effect.framework == "django"
        if "…" in self._expected or REDACTED in self._expected:
            raise Refused("its value cannot be written out")

    def of(self, request: str) -> list[str]:
        effect, words = self._effect, self._words
        if (effect.border, effect.how) == ("queries", "count") and self._is_django:
            counting = "self.assertNumQueries" if words.is_unittest else "django_assert_num_queries"
            words.fixtures += [] if words.is_unittest else [counting]
            return [f"with {counting}({self._expected}):", f"    {request}"]
        if (effect.border, effect.how, effect.part) == ("mail", "count", ()) and self._is_django:
            words.imports.append("from django.core import mail")
            return ["mail.outbox.clear()", request, self._about("mail.outbox")]
        if effect.border == "log" and effect.how in ("added", "removed") and not words.is_unittest:
            words.fixtures.append("caplog")
            message = effect.before or effect.after
            return [request, self._holds("caplog.messages", message, self._is_there)]
        return [f"response = {request}", self._about_the_response()]

    def _about_the_response(self) -> str:
        effect = self._effect
        if effect.border == "status":
            return self._words.equal("response.status_code", self._expected)
        if effect.border == "header" and " " not in str(effect.part[0]):
            return self._about("response.headers")
        if effect.border != "response":
            raise Refused("no assertion is known for that")
        if effect.how == "text" and not effect.part:
            return self._about_the_page()
        return self._about("response.json" if effect.framework == "flask" else "response.json()")

    def _about(self, whole: str) -> str:
        how, keys = self._effect.how, [f"[{each!r}]" for each in self._effect.part]
        if how in ("added", "removed"):
            return self._holds(whole + "".join(keys[:-1]), self._effect.part[-1], self._is_there)
        code = whole + "".join(keys)
        if how == "order":
            raise Refused("its order cannot be written out")
        if how == "text":
            return self._holds(code, self._expected or self._other, bool(self._expected))
        return self._words.equal(f"len({code})" if how == "count" else code, self._expected)

    def _about_the_page(self) -> str:
        # If its own words are among the other side's, only their absence tells the two apart.
        is_there = self._expected not in self._other
        words = self._expected if is_there else self._other
        if self._is_django and self._words.is_unittest:
            return f"self.assert{'' if is_there else 'Not'}Contains(response, {words!r})"
        page = "response.content.decode()" if self._is_django else "response.text"
        return self._holds(page, words, is_there)

    def _holds(self, container: str, item: object, is_there: bool) -> str:
        method, operator = ("assertIn", "in") if is_there else ("assertNotIn", "not in")
        forms = f"{method}({{}}, {{}})", f"{{}} {operator} {{}}"
        return self._words.worded(*forms, repr(item), container)
