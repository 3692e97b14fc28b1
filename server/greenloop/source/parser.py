"""What only Python's own parser can say of a source. A newer Python runs this file as a program.

So it imports only the standard library, and its questions and answers are values that `marshal`
can carry. It reads code, and never runs any.
"""

import ast
import faulthandler
import functools
import io
import marshal
import symtable
import sys
import tokenize
from typing import IO, Any

NAME = "<parsed by greenloop>"
FAILURES = (SyntaxError, ValueError, RecursionError, MemoryError, Warning, tokenize.TokenError)
_PATIENCE = 60  # seconds


def tree(source: str) -> ast.Module:
    return ast.parse(source, NAME)


def flat_tree(source: str) -> Any:
    return flatten(tree(source))


def code_of(flat: Any) -> str:
    return ast.unparse(rebuild(flat))


def line_of_error(source: str) -> int:
    """0 if there is none."""
    try:
        tree(source)
    except SyntaxError as error:
        return error.lineno or 0
    return 0


def comments(source: str) -> list[tuple[int, int, str]]:
    tree(source)  # An old tokenizer takes the quotes of a new f-string the wrong way.
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return [(*each.start, each.string) for each in tokens if each.type == tokenize.COMMENT]


def global_names(source: str) -> tuple[set[str], set[str]]:
    bound, read = set(), set()
    tables = [symtable.symtable(source, NAME, "exec")]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is tables[0] or symbol.is_global():
                if symbol.is_assigned() or symbol.is_imported():
                    bound.add(symbol.get_name())
                if symbol.is_referenced():
                    read.add(symbol.get_name())
    return bound, read


def flatten(value: Any) -> Any:
    """Each node becomes a dictionary, which no constant can be."""
    if isinstance(value, list):
        return [flatten(each) for each in value]
    if not isinstance(value, ast.AST):
        return value
    kind = type(value)
    fields = {name: flatten(each) for name, each in ast.iter_fields(value)}
    if kind is ast.JoinedStr:  # Some Pythons leave empty pieces in a format, and others do not.
        fields["values"] = [each for each in fields["values"] if each["fields"].get("value") != ""]
    place = {name: getattr(value, name) for name in value._attributes if hasattr(value, name)}
    return {"kind": (kind.__name__, kind.__bases__[0].__name__), "fields": fields, "place": place}


def rebuild(value: Any) -> Any:
    """The tree in this Python's classes. Code that it can parse gets the tree that it would give.

    `ast.dump` and `ast.walk` go by a node's `_fields`, so a node that holds anything new is given
    its own, and no comparison can miss what is in them.
    """
    if isinstance(value, list):
        return [rebuild(each) for each in value]
    if not isinstance(value, dict):
        return value
    kind = node_class(*value["kind"])
    node = kind.__new__(kind)
    is_a_stand_in = kind.__module__ == __name__
    fields = dict.fromkeys(kind._fields)
    for name, each in value["fields"].items():
        if name in fields or each or is_a_stand_in:
            fields[name] = rebuild(each)
    vars(node).update(fields, **value["place"])
    if is_a_stand_in or len(fields) > len(kind._fields):
        vars(node)["_fields"] = tuple(fields)
    return node


def is_new(node: ast.AST) -> bool:
    """Whether it is of a class, or has a field, that this Python does not know."""
    return "_fields" in vars(node)


@functools.cache
def node_class(name: str, base: str) -> type[ast.AST]:
    """This Python's class of that name, or else a stand-in."""
    members = {"__module__": __name__, "_fields": (), "_field_types": {}}
    return getattr(ast, name, None) or type(name, (getattr(ast, base, ast.AST),), members)


def send(stream: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value, 4)  # Every Python that we support reads this version.
    stream.write(len(data).to_bytes(8) + data)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """Raises EOFError once the other side has gone."""
    return marshal.loads(stream.read(int.from_bytes(stream.read(8))))


def _serve() -> None:
    while True:
        # It ends when idle, since on Windows nobody can delete the environment while it runs.
        faulthandler.dump_traceback_later(_PATIENCE, exit=True)
        question, subject = receive(sys.stdin.buffer)
        try:
            send(sys.stdout.buffer, globals()[question](subject))
        except FAILURES:
            send(sys.stdout.buffer, None)


if __name__ == "__main__":
    _serve()
