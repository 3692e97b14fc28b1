"""Renders the prompt files. A missing variable is an error, and values are never templates."""

import functools
from pathlib import Path

import jinja2

from greenloop.core.words import fenced


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("prompts")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["fenced"] = fenced
    return environment


def render(name: str, **values: object) -> str:
    return _environment().get_template(f"{name}.md").render(**values).strip()
