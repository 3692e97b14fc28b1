"""The settings: what there is, who may set it, and in which order the sources win."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from greenloop.core.budget import Limits
from greenloop.core.errors import GreenloopError
from greenloop.core.value import Value, explain
from greenloop.grants import Grants, grants_of
from greenloop.presets import PRESETS
from greenloop.workspace.places import config_file, grants_file
from greenloop.workspace.text import read_text


class Price(Value):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float = Field(ge=0)


class Command(Value):
    """An external agent. It has a `command`, or else speaks the Agent Client Protocol."""

    command: tuple[str, ...] = Field((), description="With `{prompt_file}`, `{prompt}`, `{files}`.")
    acp: tuple[str, ...] = ()
    env: dict[str, str] = {}
    timeout: float = Field(600, gt=0)
    confine: bool = True
    allow_paths: tuple[str, ...] = ()
    allow_env: tuple[str, ...] = ()
    allow_ports: tuple[int, ...] = ()

    @model_validator(mode="after")
    def _starts_in_one_way(self) -> Self:
        if self.command and self.acp:
            raise ValueError("give either command or acp")
        return self


class CheckCommand(Value):
    """A check of the project's own. `{files}` stands for its files, and `{report}` for a path."""

    command: tuple[str, ...] = Field(min_length=1)
    output: Literal["lines", "junit", "sarif", "lsp"] = "lines"
    files: tuple[str, ...] = Field((), description="What it reads, as in .gitignore. Unset: all.")
    cwd: str = "."
    timeout: float = Field(300, gt=0)


def _setting(default: object, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


def _user_only(default: object, description: str, **bounds: Any) -> Any:
    """A setting that no file in a workspace can set."""
    return _setting(default, description, json_schema_extra={"user_only": True}, **bounds)


class Settings(Value):
    python: str | None = _setting(None, "The project's interpreter. Unset, it is searched for.")
    test_runner: Literal["auto", "pytest", "django", "unittest"] = _setting(
        "auto", "What runs the tests. `django` is `manage.py test`."
    )
    pytest_args: tuple[str, ...] = _setting((), "Arguments for it, besides its own settings.")
    pytest_cwd: str = _setting(".", "Where it starts, relative to the workspace.")
    env: dict[str, str] = _setting({}, "Environment variables for the tests.")
    env_file: str | None = _setting(None, "A dotenv file with more of them.")
    save_markers: str = _setting("", "A marker expression that limits the tests run on a save.")
    test_timeout: float = _setting(60, "Seconds that one test, or collection, may take.", gt=0)
    test_memory: int = _setting(8192, "Megabytes that a test process may use.", gt=0)
    fork: bool = _setting(True, "Fork a warm pytest process for quick checks, where that is safe.")
    workers: int = _setting(
        1, "Processes that share a check's slow tests, if the tests allow it.", ge=1
    )
    checks: dict[str, CheckCommand] = _setting({}, "More checks: commands and language servers.")
    skip_checks: tuple[str, ...] = _setting((), "Checks not to run, such as `ruff` or `mypy`.")
    format: bool = _setting(True, "Run the project's formatter on the lines that a run changes.")
    proof: Literal["auto", "affected", "full"] = _setting(
        "full",
        "With `affected`, a proof runs only the likely tests, and says so. `auto` is `full`.",
    )
    untested_paths: tuple[str, ...] = _setting(
        (), "Code that tests are not meant to run, as in .gitignore. A proof only notes it."
    )
    behaviour_seconds: float = _setting(
        5, "Seconds for a proof to compare the old code with the new. With 0 it does not.", ge=0
    )
    behaviour_hints: bool = _setting(
        True, "Once a save is confirmed, hint at calls that end otherwise than in the last commit."
    )

    confine: bool = _user_only(True, "Confine tests. Trial edits are, wherever that is possible.")
    allow_network: bool = _user_only(False, "As `grant network`, in every workspace.")
    allow_database: bool = _user_only(False, "As `grant database`, in every workspace.")
    allow_paths: tuple[str, ...] = _user_only((), "As `grant PATH`, in every workspace.")
    allow_env: tuple[str, ...] = _user_only((), "As `grant env:NAME`, in every workspace.")
    compare_unconfined: bool = _user_only(
        False, "Call your code with invented inputs even where nothing can confine it."
    )

    executor: str | None = _user_only(None, "Use this executor alone, in place of the ladder.")
    ladder: tuple[str, ...] = _user_only(
        ("builtin", "claude"), "The executors, lowest first. `claude` is each of `models`."
    )
    executors: dict[str, Command] = _user_only({}, "External agents, by name.")
    models: tuple[str, ...] = _user_only(
        ("claude-sonnet-5-6", "claude-opus-5-6"), "The models, weakest first.", min_length=1
    )
    provider: Literal["anthropic", "bedrock", "vertex"] = _user_only(
        "anthropic", "Who serves the models. A cloud needs the extra of its name."
    )
    base_url: str | None = _user_only(None, "Any server that speaks the Messages API.")
    effort: Literal["low", "medium", "high", "xhigh", "max"] = _user_only(
        "medium", "How hard the model thinks."
    )
    prices: dict[str, Price] = _user_only({}, "Prices by model, over the built-in ones.")
    review: bool = _setting(True, "Whether a model reads each proven patch, and may veto it.")
    standards: tuple[str, ...] = _setting(
        ("AGENTS.md", "CLAUDE.md"), "Files with the project's coding standards, for the model."
    )
    architecture: tuple[str, ...] = _setting((), "Files with architecture notes, for the model.")
    api_references: tuple[str, ...] = _setting((), "Files with API references, for the model.")
    context_tokens: int = _setting(16_000, "Tokens of context in a first message.", ge=500)

    max_retries: int = _setting(2, "Retries of one task.", ge=0)
    max_replans: int = _setting(3, "New plans in one run.", ge=0)
    max_iters: int = _setting(10, "Unsuccessful attempts in one run.", ge=1)
    max_minutes: float = _setting(20, "Minutes for one run.", gt=0)
    max_tokens: int = _user_only(3_000_000, "Tokens for one run, in and out.", gt=0)
    max_cost: float = _user_only(2, "Dollars for one run, by our estimate.", ge=0)
    search_seconds: float = _setting(90, "Seconds for the built-in executor's search.", gt=0)

    check_on_save: bool = _setting(True, "Run the checks when a file is saved.")
    check_while_typing: bool = _setting(False, "Also test unsaved text, confined, in each pause.")
    settle_after: float = _setting(3, "Seconds of quiet before the whole suite runs.", ge=0)
    settle_minutes: float = _setting(
        30, "Minutes for that run of the whole suite. With 0 there is none.", ge=0
    )
    stop_seconds: float = _setting(
        120, "Seconds for which the hook keeps an agent waiting for its proof.", ge=0, le=800
    )
    repair_on_save: bool = _setting(True, "Look for a free fix when a save breaks a test.")
    paid_repair_on_save: bool = _user_only(False, "Let a model join that search.")
    daily_cost: float = _user_only(1, "Dollars a day for repairs that saves start.", ge=0)
    auto_apply: bool = _user_only(False, "In an editor, apply a verified result at once.")
    approve_plan: bool = _setting(False, "In an editor, show a goal's plan before it runs.")
    notifications: Literal["off", "results", "steps"] = _setting(
        "steps", "Pop-ups: none, a run's end, or also its retries, reflections and escalations."
    )
    show_coverage: bool = _setting(True, "In the user's pauses, trace which lines the tests run.")
    show_values: bool = _setting(
        True, "Run failing tests again, to show their values by the lines."
    )
    hide_checks: tuple[str, ...] = _setting(
        (), "Checks that the editor runs itself, so their findings are not shown. They still count."
    )

    daemon_minutes: float = _user_only(30, "Idle minutes after which the daemon ends.", ge=0)
    daemon_megabytes: float = _user_only(
        4096, "The memory above which daemons free their idle work trees.", ge=0
    )
    history_days: float = _user_only(90, "Days for which runs are kept.", gt=0)
    history_megabytes: float = _user_only(200, "The size to which history is pruned.", gt=0)

    def agent(self, name: str) -> Command:
        """A table that names no program adds to the preset of its name."""
        own = self.executors.get(name, Command())
        if own.command or own.acp:
            return own
        if name not in PRESETS:
            raise GreenloopError(f"The executor {name} needs a command, or acp. Give it one.")
        return Command.model_validate({**dict(own), **PRESETS[name]})

    @property
    def limits(self) -> Limits:
        return Limits(
            retries=self.max_retries,
            replans=self.max_replans,
            iters=self.max_iters,
            seconds=self.max_minutes * 60,
            tokens=self.max_tokens,
            dollars=self.max_cost,
        )


USER_ONLY = {name for name, field in Settings.model_fields.items() if field.json_schema_extra}
_TABLES: dict[str, type[Value]] = {"checks": CheckCommand, "executors": Command, "prices": Price}
Layer = Mapping[str, object]


def load_settings(
    root: Path, editor: Layer | None = None, user: Layer | None = None, flags: Layer | None = None
) -> tuple[Settings, list[str]]:
    """The settings, and a warning for each that was set where it may not be.

    `editor` may hold what a workspace's own files told the editor; `user` and `flags` may not.
    """
    chosen, warnings = trace_settings(root, editor, user, flags)
    return Settings.model_validate({name: value for name, (value, _) in chosen.items()}), warnings


def trace_settings(
    root: Path, editor: Layer | None = None, user: Layer | None = None, flags: Layer | None = None
) -> tuple[dict[str, tuple[object, str]], list[str]]:
    """Each setting that is set, with its value and the source that won; and the warnings."""
    pyproject = _read_toml(root / "pyproject.toml").get("tool", {})
    sources: list[tuple[str, object, bool]] = [
        (str(config_file()), _read_toml(config_file()), True),
        ("pyproject.toml", _own_table(pyproject, {}), False),
        ("greenloop.toml", _read_toml(root / "greenloop.toml"), False),
        ("the editor's user settings", user or {}, True),
        ("the editor's settings", editor or {}, False),
        ("the options", flags or {}, True),
    ]
    merged: dict[str, tuple[object, str]] = {}
    warnings = []
    for where, layer, is_users in sources:
        if isinstance(layer, dict) and "tool" in layer:
            layer = _own_table(layer["tool"], layer)
        for name, value in _checked(where, layer).items():
            if is_users or name not in USER_ONLY:
                merged[name] = value, where
            elif value != merged.get(name, (Settings.model_fields[name].default, ""))[0]:
                why = f"{name} in {where} is ignored, because a workspace may not set it."
                warnings.append(f"{why} Set it in {config_file()}.")
    return merged | _granted(grants_of(root), merged), warnings


def _granted(
    grants: Grants, chosen: Mapping[str, tuple[object, str]]
) -> dict[str, tuple[object, str]]:
    """A grant adds to what the settings allow in every workspace."""
    values: dict[str, object] = {}
    if grants.network:
        values["allow_network"] = True
    if grants.database:
        values["allow_database"] = True
    if grants.unconfined:
        values["confine"] = False
    for name, more in (("allow_paths", grants.paths), ("allow_env", grants.variables)):
        earlier = chosen.get(name, ((), ""))[0]
        if more and isinstance(earlier, tuple):
            values[name] = earlier + more
    return {name: (value, str(grants_file())) for name, value in values.items()}


def _own_table(tool: object, default: object) -> object:
    return tool.get("greenloop", default) if isinstance(tool, dict) else default


def _checked(where: str, layer: object) -> dict[str, object]:
    if not isinstance(layer, Mapping):
        raise GreenloopError(f"The greenloop settings in {where} must be a table.")
    values = {}
    for key, value in layer.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()
        if name not in Settings.model_fields:
            raise _unknown(key, where, name, Settings)
        if value is not None:
            values[name] = value
    try:
        parsed = Settings.model_validate(values)
    except ValidationError as error:
        for place in (each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"):
            table, title, key = map(str, place)
            raise _unknown(f"{table}.{title}.{key}", where, key, _TABLES[table]) from None
        raise GreenloopError(f"Correct this setting in {where}: {explain(error)}.") from None
    return {name: getattr(parsed, name) for name in values}


def _unknown(key: str, where: str, name: str, table: type[Value]) -> GreenloopError:
    nearest = difflib.get_close_matches(name, table.model_fields, 1, 0)[0]
    return GreenloopError(f"{key} in {where} is not a setting. Did you mean {nearest}?")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise GreenloopError(f"{path} cannot be read: {error}. Correct it and try again.") from None
