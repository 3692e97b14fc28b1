"""What an import names, and the name by which a file is imported."""

import ast
import posixpath
from collections.abc import Container
from dataclasses import dataclass, replace

Import = ast.Import | ast.ImportFrom


def module_path(path: str) -> str:
    """`a/b` for both `a/b.py` and `a/b/__init__.py`."""
    return path.removesuffix(".py").removesuffix("/__init__")


def files_of(module: str) -> tuple[str, str]:
    """The reverse of `module_path`."""
    return f"{module}.py", f"{module}/__init__.py"


def module_name(path: str) -> str:
    """The last part of the name by which a file is imported."""
    return posixpath.basename(module_path(path))


def dotted_name(path: str, files: Container[str]) -> str:
    """The name by which a file is imported, from the outermost folder that is a package."""
    *folders, name = module_path(path).split("/")
    packages = (n for n in range(len(folders)) if _is_a_package(folders[: n + 1], files))
    return ".".join([*folders[next(packages, len(folders)) :], name])


def _is_a_package(folders: list[str], files: Container[str]) -> bool:
    return "/".join([*folders, "__init__.py"]) in files


@dataclass(frozen=True)
class Imported:
    """One name of an import statement."""

    module: str | None  # What follows `from` and its dots. None for a plain `import`.
    member: str
    alias: str | None
    level: int  # The dots of a relative import.

    @property
    def name(self) -> str:
        """The name that it binds: `a` for `import a.b`."""
        return self.alias or self.member.partition(".")[0]

    @property
    def target(self) -> str:
        """The dotted name that it loads: `a.b` for both `import a.b` and `from a import b`."""
        return f"{self.module}.{self.member}" if self.module else self.member

    @property
    def origin(self) -> str:
        """The dotted name for which `name` stands."""
        return self.name if self.module is None and not self.alias else self.target

    def __str__(self) -> str:
        start = "" if self.module is None else f"from {'.' * self.level}{self.module} "
        return f"{start}import {self.member}" + (f" as {self.alias}" if self.alias else "")

    def absolute(self, importer: str, files: Container[str]) -> "Imported":
        """The same import, with the importing file's package in place of any dots."""
        if not self.level:
            return self
        folder = "/".join(importer.split("/")[: -self.level])
        package = folder and dotted_name(f"{folder}/__init__.py", files)
        return replace(self, module=".".join(filter(None, (package, self.module))), level=0)

    def places(self, importer: str, files: Container[str]) -> list[str]:
        """Where its target could lie, each as a `module_path`."""
        folders = importer.split("/")[:-1]
        above = [folders[:depth] for depth in range(len(folders) + 1)]
        if self.level:
            roots = above[-self.level :][:1]
        else:  # Python looks in the script's folder, the project's and its `src`, but no package.
            roots = [each for each in above if not _is_a_package(each, files)]
            roots += [[*each, "src"] for each in roots]
        return ["/".join([*root, *self.target.split(".")]) for root in roots]


def imported_by(*statements: ast.AST) -> list[Imported]:
    """Statements that are no imports give nothing."""
    found = []
    for node in statements:
        if isinstance(node, ast.Import):
            found += [Imported(None, each.name, each.asname, 0) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            found += [Imported(module, each.name, each.asname, node.level) for each in node.names]
    return found


def imports_in(tree: ast.AST) -> list[Imported]:
    """At any depth, in the order of their lines."""
    statements = (node for node in ast.walk(tree) if isinstance(node, Import))
    return imported_by(*sorted(statements, key=lambda node: node.lineno))
