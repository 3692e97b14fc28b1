"""Asks Django or Alembic what is wrong with the project, and writes a line for each answer.

python -m greenloop_probe.project_checks django|migrate|alembic REPORT SETTINGS
"""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from greenloop_probe.redirect import SANDBOX, relative


class Problem(NamedTuple):
    code: str
    message: str
    place: tuple[str, int] | None = None


def main(question: str, report: str, settings: str) -> None:
    """`settings` is manage.py, a module of Django's settings, or a file of Alembic's."""
    fallback = os.path.abspath(settings), 1
    if question == "alembic":
        problems = list(_ask_alembic(os.path.abspath(settings)))
    else:
        fallback = set_django_up(settings)
        problems = list(_migrate() if question == "migrate" else _ask_django())
    with open(report, "w", encoding="utf-8") as file:
        for code, message, place in problems:
            path, line = place or fallback
            words = " ".join(re.sub(r" at 0x\w+", "", message).split())
            print(f"{path}:{line}: error[{code.replace('.', '-')}] {words}", file=file)


def set_django_up(settings: str) -> tuple[str, int]:
    import django
    from django.core.management import ManagementUtility

    if settings.endswith(".py"):  # It may do more than name the settings.
        ManagementUtility.execute = lambda _: None
        sys.argv[:] = [os.path.abspath(settings), "check"]
        with contextlib.suppress(SystemExit):
            runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = settings
        sys.path.append(os.path.abspath("src"))
    django.setup()
    module = sys.modules.get(os.environ.get("DJANGO_SETTINGS_MODULE", ""))
    return _place_of(module) or (os.path.abspath(settings), 1)


def _place_of(thing: Any) -> tuple[str, int] | None:
    with contextlib.suppress(TypeError, OSError):
        thing = getattr(thing, "model", thing)  # That of a field.
        if relative(file := inspect.getfile(thing)):
            return file, max(inspect.getsourcelines(thing)[1], 1)
    return None


def _ask_django() -> Iterator[Problem]:
    """Only errors count, since Django starts in spite of warnings."""
    from django.core import checks

    for each in checks.run_checks():
        if each.is_serious() and not each.is_silenced():
            name = getattr(each.obj, "__name__", each.obj)
            message = f"{name or 'The project'}: {each.msg} {each.hint or ''}"
            yield Problem(each.id or "check", message, _place_of(each.obj))
    yield from _missing_migrations()


def _missing_migrations() -> Iterator[Problem]:
    """Through the command, since a project may have its own, which leaves some changes out."""
    from django.apps import apps
    from django.core.management import CommandError, call_command
    from django.db.migrations import autodetector, loader, questioner

    changes: dict[str, Any] = {}
    detect = autodetector.MigrationAutodetector.changes

    def noting(detector: Any, *arguments: Any, **options: Any) -> Any:
        detector.questioner = questioner.MigrationQuestioner()  # It asks nothing, and goes on.
        changes.update(detect(detector, *arguments, **options))
        return {}

    autodetector.MigrationAutodetector.changes = noting
    loader.MigrationLoader.check_consistent_history = lambda *_: None  # That needs the database.
    try:
        call_command("makemigrations", check_changes=True, dry_run=True, interactive=False)
    except CommandError as error:
        yield Problem("migrations", str(error))
    for label, migrations in changes.items():
        for operation in (each for migration in migrations for each in migration.operations):
            name = getattr(operation, "model_name", None) or getattr(operation, "name", "")
            place = _place_of(apps.all_models[label].get(str(name).lower()))
            message = f"No migration of {label} does this: {operation.describe()}."
            yield Problem("makemigrations", f"{message} Run `manage.py makemigrations`.", place)


def _migrate() -> Iterator[Problem]:
    """On new test databases. They end with the confinement."""
    from django.db import connections
    from django.test.utils import setup_databases

    for connection in connections.all():
        connection.settings_dict["TEST"]["MIGRATE"] = True
    try:
        setup_databases(verbosity=0, interactive=False, serialized_aliases=set())
    except Exception as error:
        yield _of_a_migration(error)


def _of_a_migration(error: Exception) -> Problem:
    """It raises any other error again: a database that is out of reach is no finding."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        place = _place_of(type(frame.f_locals.get("migration")))  # Django applies it by itself.
        if "down_revision" in frame.f_globals and relative(frame.f_code.co_filename):
            place = frame.f_code.co_filename, line
        if place:
            return Problem("migration", f"It cannot be applied: {error!r}", place)
    raise error


def _ask_alembic(file: str) -> Iterator[Problem]:
    from alembic import command, script, util

    with _alembic_config(file) as config:
        if len(heads := script.ScriptDirectory.from_config(config).get_heads()) > 1:
            yield Problem("heads", f"There are {len(heads)} heads. Run `alembic merge heads`.")
        try:
            command.upgrade(config, "heads")
        except Exception as error:
            yield _of_a_migration(error)
            return
        try:
            command.check(config)
        except util.AutogenerateDiffsDetected as error:
            for each in getattr(error, "diffs", [error]):
                advice = "Run `alembic revision --autogenerate`."
                yield Problem("check", f"No revision does this: {each}. {advice}")


@contextlib.contextmanager
def _alembic_config(file: str) -> Iterator[Any]:
    from alembic.config import Config

    beside = os.path.join(os.path.dirname(file), "pyproject.toml")
    has_both = os.path.exists(beside) and "toml_file" in inspect.signature(Config).parameters
    config = Config(file, toml_file=beside) if has_both else Config(file)
    read = getattr(config, "get_alembic_option", config.get_main_option)
    location, script = read("script_location"), Path(file).with_name("env.py")
    needs_flask = script.exists() and b"current_app" in script.read_bytes()
    if location and not needs_flask:  # It may be meant from the workspace, or from the file.
        os.chdir(os.getcwd() if os.path.isdir(location) else SANDBOX)
        sys.path.insert(0, os.getcwd())
        yield config
        return
    from flask.cli import ScriptInfo  # Flask-Migrate keeps the place in the application.

    os.chdir("..")
    with (application := ScriptInfo().load_app()).app_context():
        yield application.extensions["migrate"].migrate.get_config(os.path.dirname(file))


if __name__ == "__main__":
    main(*sys.argv[1:])
