"""Django's and Alembic's own checks. They need no settings, and are only for proofs."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from greenloop.checkers.checker import Checker, Report, Workdir
from greenloop.checkers.command import CommandChecker
from greenloop.config import CheckCommand, Settings
from greenloop.core.words import headline, some
from greenloop.runner.frameworks import django_settings
from greenloop.runner.interpreter import Interpreter
from greenloop.runner.subprojects import is_project_folder
from greenloop.workspace.snapshot import Snapshot

_PROGRAM = "greenloop_probe.project_checks"
_CODE = ("*.py", "!test_*.py", "!tests.py", "!conftest.py")
_KINDS = {
    "django": ("Django's system checks and makemigrations --check", _CODE),
    "migrate": ("new migrations, on a throwaway database", ("**/migrations/*.py",)),
    "alembic": ("upgrade and check, on a throwaway database", (*_CODE, "alembic.ini")),
}


class FrameworkChecker(CommandChecker):
    """It gets none of the user's grants but the copies, since it must never migrate the real."""

    advisory = is_for_proofs_only = gets_no_grants = True

    def __init__(self, name: str, folder: str, settings: str, python: Interpreter) -> None:
        what, files = _KINDS[name]
        command = (str(python.path), "-m", _PROGRAM, name, "{report}", settings)
        super().__init__(name, CheckCommand(command=command, files=files, cwd=folder), python)
        self.detail, self._migrates = f"in proofs: {what}", name != "django"

    def is_defined_by(self, path: str) -> bool:
        return False

    async def check(self, workdir: Workdir) -> Report:
        if self._migrates and not workdir.launch.is_isolated:
            return self._not_run("Nothing here can keep it from your own database.")
        report = await super().check(workdir)
        if report.needs:  # The tests may do without, so this is no reason to block the proof.
            can_copy = any(need.kind == "database" for need in report.needs)
            advice = " `greenloop grant database` gives it a copy." if can_copy else ""
            return self._not_run(f"It was denied {some(list(map(str, report.needs)))}.{advice}")
        if stuck := [each for each in report.findings if each.code == "migration"]:
            note = f"{self} stops at {stuck[0].path}. {headline(stuck[0].message)}"
            return replace(report, notes=(note,))
        return replace(report, has_migrated=self._migrates and report.complete)

    def _not_run(self, why: str) -> Report:
        return Report(complete=False, notes=(f"{self} did not run. {why}",))


def framework_checkers(
    snapshot: Snapshot, folder: str, python: Interpreter, settings: Settings
) -> Iterator[Checker]:
    home, module = django_settings(snapshot, folder, python, settings)
    for kind in ("django", "migrate") if module else ():
        yield FrameworkChecker(kind, home, module, python)
    if python.has("alembic") and not folder:
        for path in sorted(each for each in snapshot.entries if each.endswith("alembic.ini")):
            home, name = posixpath.split(path)
            if is_project_folder(home):
                yield FrameworkChecker("alembic", home, name, python)
