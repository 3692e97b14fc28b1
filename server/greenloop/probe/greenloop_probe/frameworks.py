"""The little that a warm process must know of Django, SQLAlchemy and pydantic. It imports none."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator, Sequence
from typing import Any

# These parts of Django import modules by name, and `forgetting` makes them do so again.
_FORGETFUL = ("django.urls.", "django.template.", "django.core.checks.", "django.contrib.admin")


def _django() -> Any:
    """The package, if it has been set up."""
    apps = getattr(sys.modules.get("django.apps"), "apps", None)
    return sys.modules["django"] if apps and apps.ready else None


def warm_up() -> None:
    """Does what each fork's first request would. If that fails, a test will show it."""
    if _django():
        with contextlib.suppress(Exception):
            from django.urls import get_resolver

            _ = get_resolver().reverse_dict
        with contextlib.suppress(Exception):
            from django.template import engines

            engines.all()


def close_connections() -> None:
    """A fork must not share one with its parent. Both libraries open another when they need it."""
    with contextlib.suppress(Exception):
        if django := _django():
            django.db.connections.close_all()  # This spares an SQLite that is in memory.
    if engines := sys.modules.get("sqlalchemy.engine"):
        for each in gc.get_objects():
            is_an_engine = type(each) is engines.Engine
            if is_an_engine and each.name != "sqlite" and not each.dialect.is_async:
                each.dispose()


def can_forget(libraries: Sequence[str]) -> bool:
    """Whether an import that came through these modules leaves nothing that we cannot undo."""
    return any(each.startswith(_FORGETFUL) for each in libraries)


def modules_that_use_all() -> list[str]:
    """The URLs hold views of the admin site, without importing the modules that define them."""
    django = _django()
    return [getattr(django.conf.settings, "ROOT_URLCONF", "")] if django else []


@contextlib.contextmanager
def forgetting() -> Iterator[None]:
    """Around the new imports. A model may then be registered with the admin site once more."""
    for name in ("pydantic.class_validators", "pydantic.v1.class_validators"):
        # Version 1 refuses a validator whose name it has seen before.
        vars(sys.modules.get(name, sys)).get("_FUNCS", set()).clear()
    sites = sys.modules.get("django.contrib.admin.sites")
    if sites:
        register = sites.AdminSite.register

        def replace(site: Any, models: Any, *more: Any, **options: Any) -> None:
            models = [models] if isinstance(models, type) else list(models)
            for model in models:
                site._registry.pop(model, None)
            register(site, models, *more, **options)

        sites.AdminSite.register = replace
    if _django():
        from django.test.signals import reset_template_engines
        from django.urls import clear_url_caches

        clear_url_caches()
        reset_template_engines(setting="TEMPLATES")
    yield
    if sites:
        sites.AdminSite.register = register
