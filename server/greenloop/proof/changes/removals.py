"""The names and modules that a patch removes, and whether the code that is left still uses them."""

import ast
import builtins
import contextlib
import re
from collections.abc import Iterable, Iterator

from greenloop.core.edits import Change
from greenloop.proof.changes.scopes import Code, code_of
from greenloop.proof.guard import FileRoles
from greenloop.proof.guard.module import Module, defined, module_of
from greenloop.source.imports import dotted_name, files_of, imports_in
from greenloop.source.syntax import FunctionNode, function_nodes, global_names, last_name, unparse
from greenloop.workspace.snapshot import Snapshot
from greenloop.workspace.text import source_of
from greenloop.workspace.tree import Tree

_READ_SUFFIXES = (".py", ".toml", ".cfg", ".ini", ".yaml", ".yml", ".json")
# Any other decorator may register its function somewhere, so that nothing needs to name it.
_INERT_DECORATORS = re.compile(
    "staticmethod|classmethod|property|setter|deleter|(lru_)?cache|cached_property|wraps"
    "|(async)?contextmanager|overload|abstractmethod|deprecated"
)
_OF_BUILTIN_TYPES = {name for kind in (str, bytes, list, dict, set, int) for name in dir(kind)}


class Removals:
    def __init__(
        self, changes: Iterable[Change], patched: Snapshot, roles: FileRoles, tree: Tree
    ) -> None:
        self._patched, self._roles = patched, roles
        self._paths = [path for path in patched.files() if not tree.is_ignored(path)]
        self.still_used: list[str] = []  # Each says where.
        self.public: list[str] = []
        # Python or a framework may call these unnamed. Only tests that ran them can judge the loss.
        self.called_unnamed: list[Code] = []
        for change in (each for each in changes if each.before is not None):
            with contextlib.suppress(RecursionError):  # The guard has reported that already.
                self._add(change)

    def _add(self, change: Change) -> None:
        old, new = module_of(change.path, change.before), module_of(change.path, change.after)
        if change.after is None:
            self._module_is_gone(change.path)
        if change.after is None or not new.parses:
            return
        was_bound, _ = global_names(source_of(change.before))
        bound, read = global_names(source_of(change.after))
        # Either of these can go on providing a name.
        is_open = "__getattr__" in bound or "*" in new.origins
        for name in () if is_open else sorted(was_bound - bound):
            self._name_is_gone(old, new, name, is_read=name in read)
        kept = {(classes, node.name) for classes, node in function_nodes(new.tree)}
        members = {(scope, defined(node)) for scope, node in new.members()}
        for classes, node in function_nodes(old.tree):
            is_gone = (classes, node.name) not in kept and (classes, node.name) not in members
            if is_gone and classes and (classes[:-1], classes[-1]) in members:
                self._method_is_gone(old, classes, node)
            elif is_gone and not classes and node.name not in bound and _is_registered(node):
                self.called_unnamed.append(code_of(old.path, node, node.name))

    def _module_is_gone(self, path: str) -> None:
        dotted = self._dotted(path)
        endings = files_of(f".{dotted}".replace(".", "/"))
        if any(f"/{each}".endswith(endings) for each in self._paths):
            return  # It has only become a package, or moved with its root.
        if not any(part.startswith("_") for part in dotted.split(".")):
            self.public.append(dotted)
        for user in self._files_mentioning(dotted.rpartition(".")[2]):
            if any(f"{each}.".startswith(f"{dotted}.") for each in self._references(user)):
                self.still_used.append(f"{dotted}, which {user} still uses")
                return

    def _name_is_gone(self, old: Module, new: Module, name: str, is_read: bool) -> None:
        module = self._dotted(old.path)
        dotted = f"{module}.{name}"
        is_its_own = name not in old.origins or old.path.endswith("__init__.py")
        if is_its_own and not name.startswith("_"):
            self.public.append(dotted)
        is_exported = any(name in _strings(n) for _, n in new.members() if defined(n) == "__all__")
        if is_exported or (is_read and not hasattr(builtins, name)):
            self.still_used.append(f"{dotted}, which {old.path} still uses")
            return
        for user in (path for path in self._files_mentioning(name) if path != old.path):
            references = set(self._references(user))
            bound, read = global_names(source_of(self._patched.read(user)))
            by_a_star = f"{module}.*" in references and name in read - bound
            if by_a_star or any(f"{each}.".startswith(f"{dotted}.") for each in references):
                self.still_used.append(f"{dotted}, which {user} still uses")
                return

    def _method_is_gone(self, old: Module, classes: tuple[str, ...], node: FunctionNode) -> None:
        name, qualified = node.name, ".".join((*classes, node.name))
        if not any(part.startswith("_") for part in (*classes, name)):
            self.public.append(f"{self._dotted(old.path)}.{qualified}")
        modules = [self._module(p) for p in self._files_mentioning(name) if p.endswith(".py")]
        users = [each.path for each in modules if name in _attributes_read(each)]
        has_namesakes = any(name in _attributes_defined(each) for each in modules)
        owner = next(n for s, n in old.members() if (*s, defined(n)) == classes)
        inherits = any(last_name(base) != "object" for base in getattr(owner, "bases", ()))
        is_special = name.startswith("__") and name.endswith("__")
        if users and not (has_namesakes or inherits or is_special or name in _OF_BUILTIN_TYPES):
            self.still_used.append(f"{qualified}, which {users[0]} still uses")
        elif users or inherits or is_special or _is_registered(node):
            self.called_unnamed.append(code_of(old.path, node, qualified))

    def _dotted(self, path: str) -> str:
        return dotted_name(path, self._patched.entries)

    def _files_mentioning(self, word: str) -> Iterator[str]:
        for path in self._paths:
            is_wanted = path.endswith(_READ_SUFFIXES) and not self._roles.is_test(path)
            if is_wanted and word.encode() in (self._patched.read(path) or b""):
                yield path

    def _module(self, path: str) -> Module:
        return module_of(path, self._patched.read(path))

    def _references(self, path: str) -> Iterator[str]:
        """The dotted names that a file imports, spells out or holds in strings, and their tails.

        A tail stands for an import through folders that are no packages.
        """
        for dotted in self._spelled_in(path):
            parts = dotted.split(".")
            yield dotted
            for start in range(1, len(parts)):
                folder = "/".join(parts[:start])
                if f"{folder}/__init__.py" in self._patched.entries:
                    break
                if any(each.startswith(f"{folder}/") for each in self._paths):
                    yield ".".join(parts[start:])

    def _spelled_in(self, path: str) -> Iterator[str]:
        if not path.endswith(".py"):
            found = re.findall(r"\w+(?:[.:]\w+)+", source_of(self._patched.read(path)))
            yield from (each.replace(":", ".") for each in found)
            return
        module = self._module(path)
        imports = [each.absolute(path, self._patched.entries) for each in imports_in(module.tree)]
        yield from (each.target for each in imports)
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Attribute):
                first, _, rest = unparse(node).partition(".")
                yield from (f"{each.origin}.{rest}" for each in imports if each.name == first)
        names = (text for text in _strings(module.tree) if re.fullmatch(r"\w+([.:]\w+)+", text))
        yield from (each.replace(":", ".") for each in names)


def _is_registered(function: FunctionNode) -> bool:
    called = (each.func if isinstance(each, ast.Call) else each for each in function.decorator_list)
    return not all(_INERT_DECORATORS.fullmatch(last_name(each)) for each in called)


def _strings(node: ast.AST) -> set[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def _attributes_read(module: Module) -> set[str]:
    nodes = ast.walk(module.tree)
    return {n.attr for n in nodes if isinstance(n, ast.Attribute)} | _strings(module.tree)


def _attributes_defined(module: Module) -> set[str]:
    attributes = (n for n in ast.walk(module.tree) if isinstance(n, ast.Attribute))
    stored = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    return stored | {defined(node) for _, node in module.members()}
