"""Makes up a first call for changed code that no test calls, from its signature."""

from collections.abc import Iterator

from greenloop.proof.behaviour.examples import Example, imports_for
from greenloop.proof.behaviour.focus import Subject
from greenloop.proof.behaviour.parameters import Parameters
from greenloop.source.syntax import FunctionNode, last_name

_COPYING = ("__copy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
_SPECIAL = {
    **dict.fromkeys(_COPYING, "copy.copy({})"),
    "__deepcopy__": "copy.deepcopy({})",
    "__iter__": "list({})",
    **{f"__{name}__": name + "({})" for name in ("repr", "str", "len", "bool", "reversed", "abs")},
}


def calls_of_a_function(subject: Subject, module: str, given: Parameters) -> Iterator[Example]:
    is_public = not any(part.startswith("_") for part in (*module.split("."), subject.name))
    if "." not in subject.name and is_public and subject.is_comparable:
        for call in _calls(subject.name, subject, given):
            lines = [*imports_for(call), f"from {module} import {subject.name}", call]
            yield Example("\n".join(lines), is_as_tested=False, is_direct=True)


def calls_of_a_method(
    subject: Subject, example: Example, instance: str, given: Parameters
) -> Iterator[Example]:
    """`instance` is a name that the example's setup binds to an object of the method's class."""
    name, node = subject.name.rpartition(".")[2], subject.nodes[-1]
    calls: list[str] = []
    if name in _SPECIAL:  # Python has a default for these, so one may also come or go.
        calls.append(_SPECIAL[name].format(instance))
    elif subject.is_comparable and isinstance(node, FunctionNode) and not name.startswith("_"):
        is_a_property = any("property" in last_name(each) for each in node.decorator_list)
        method = f"{instance}.{name}"
        calls += [method] if is_a_property else _calls(method, subject, given)
    for call in calls:
        imports = [*imports_for(call), *(["import copy"] if call.startswith("copy.") else [])]
        lines = [*imports, example.setup, "    " * example.depth + call]
        yield Example("\n".join(filter(None, lines)), example.test, False, is_direct=True)


def _calls(callee: str, subject: Subject, given: Parameters) -> Iterator[str]:
    node = subject.nodes[-1]
    if isinstance(node, FunctionNode):
        yield from (f"{callee}({arguments})" for arguments in given.first_arguments(node))
