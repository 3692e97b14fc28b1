"""Renders the prompt files. A missing variable is an error, and values are never templates."""

import functools
import re
from pathlib import Path

import jinja2


def fenced(text: str, language: str = "") -> str:
    """In a fence that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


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
