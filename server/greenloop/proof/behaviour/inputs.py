"""The inputs that earlier searches have found useful, and the calls that models have proposed.

They are only inputs. Every search runs them again, and shows only what it then sees.
"""

import ast
import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from greenloop.proof.behaviour.examples import Example
from greenloop.source.syntax import last_name, parse, unparse
from greenloop.workspace.storage import write_atomically

_PROPOSED = ""  # In place of a function's key, since it is not known what these reach.
_MOST_EACH, _MOST_FUNCTIONS = 30, 200
_FORMAT = TypeAdapter(dict[str, list[Example]])


class KeptInputs:
    def __init__(self, cache: Path) -> None:
        self._file = cache / "inputs.json"

    def for_functions(self, keys: Collection[str]) -> list[Example]:
        kept = self._read()
        return [each for key in (_PROPOSED, *keys) for each in kept.get(key, ())]

    def keep(self, by_function: Mapping[str, Sequence[Example]]) -> None:
        """The best come first. Whatever has gone unused for longest makes room."""
        kept = self._read()
        for key, examples in by_function.items():
            kept[key] = list(dict.fromkeys([*examples, *kept.pop(key, ())]))[:_MOST_EACH]
        with contextlib.suppress(OSError):
            latest = dict(list(kept.items())[-_MOST_FUNCTIONS:])
            write_atomically(self._file, _FORMAT.dump_json(latest))

    def propose(self, calls: Iterable[str]) -> None:
        self.keep({_PROPOSED: list(_as_examples(calls))})

    def _read(self) -> dict[str, list[Example]]:
        try:
            return _FORMAT.validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return {}


def _as_examples(calls: Iterable[str]) -> Iterator[Example]:
    """A call that uses a private name may differ in a way that no caller could ever see."""
    for tree in filter(None, map(parse, calls)):
        imports = (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom))
        imported = (word for n in imports for word in unparse(n).replace(".", " ").split())
        attributes = (last_name(n) for n in ast.walk(tree) if isinstance(n, ast.Attribute))
        is_public = not any(name.startswith("_") for name in (*imported, *attributes))
        if is_public and tree.body and isinstance(tree.body[-1], ast.Expr):
            yield Example(unparse(tree), is_as_tested=False)
