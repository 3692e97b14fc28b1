"""Packages that a patch needs: tried in a throwaway layer, and installed when it is applied."""

import os
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from greenloop.core.errors import GreenloopError, Refused
from greenloop.core.words import clip, some
from greenloop.runner.interpreter import Interpreter, Layer
from greenloop.runner.workshop import Workshop
from greenloop.workspace import process
from greenloop.workspace.secrets import Redactor

_SECONDS = 900
# An index's address may have a password in it, which these tools cannot do without.
_OF_INSTALLERS = ("PIP_", "UV_", "POETRY_", "PDM_")


def _versions_in(folders: Iterable[Path]) -> dict[str, str]:
    """The first folder that has a package decides."""
    found = [each for each in metadata.distributions(path=[*map(str, folders)]) if each.name]
    return {canonicalize_name(each.name): each.version for each in reversed(found)}


def requirement_of(text: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.marker:
        raise Refused(f"{text!r} is not a package of the index, such as httpx or httpx>=0.27.")
    # To an installer, such a name is a file in the project, which a model may have written.
    if requirement.name.lower().endswith((".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")):
        raise Refused(f"{text!r} is a file, and not a package of the index.")
    return requirement


def unsatisfied(python: Interpreter, requirements: Sequence[str]) -> list[str]:
    installed = _versions_in(python.packages) if requirements else {}
    wanted = []
    for each in map(requirement_of, dict.fromkeys(requirements)):
        version = installed.get(canonicalize_name(each.name))
        if version is None or not each.specifier.contains(version, prereleases=True):
            wanted.append(str(each))
    return wanted


async def fill_layer(workshop: Workshop, folder: Path, requirements: Sequence[str]) -> Layer:
    """Every other package keeps its version, so the layer is all that applying will change.

    The workshop must hold no patch, or that could point the installer at another index.
    """
    python = workshop.setup.interpreter
    installed = _versions_in(python.packages)
    named = {canonicalize_name(requirement_of(each).name) for each in requirements}
    constraints = workshop.temporary / "constraints.txt"
    kept = (f"{name}=={version}\n" for name, version in installed.items() if name not in named)
    constraints.write_text("".join(kept), "utf-8")
    options = ["--target", str(folder), "--constraint", str(constraints)]
    await run_tool(workshop, [*python.install_command(), *options, *requirements], [folder])
    new = _versions_in([folder]).items() - installed.items()
    return Layer(folder, tuple(f"{name}=={version}" for name, version in sorted(new)))


async def run_tool(
    workshop: Workshop, command: Sequence[str], granted: Sequence[Path] = ()
) -> None:
    """It is confined, since building a package runs that package's code."""
    allowed = {name for name in os.environ if name.startswith(_OF_INSTALLERS)}
    line, env = workshop.enclose(command, workshop.variables({}, allowed), granted)
    done = await process.run(line, workshop.folder, env, timeout=_SECONDS)
    _require_success(done, "Declare and install the package yourself, and then resume the run.")


async def install(python: Interpreter, root: Path, versions: Sequence[str]) -> None:
    """Into the user's real environment. These are all that was proven, so nothing else comes."""
    if wanted := unsatisfied(python, versions):
        command = [*python.install_command(), "--no-deps", *wanted]
        done = await process.run(command, root, timeout=_SECONDS)
        _require_success(done, f"No file was changed. Install {some(wanted, 8)}, and apply again.")


def _require_success(done: process.Finished, advice: str) -> None:
    if done.status != 0:
        said = clip(" ".join(Redactor([os.environ])(done.complaint).split()), 600)
        said = said if done.status else f"It took over {_SECONDS // 60} minutes."
        raise GreenloopError(f"The package tool failed: {said} {advice}")
