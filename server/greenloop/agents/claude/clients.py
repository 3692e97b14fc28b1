"""Makes the SDK's client for the Anthropic API, Bedrock, Vertex or a server of the user's own."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from greenloop.config import Settings
from greenloop.core.errors import Action, GreenloopError
from greenloop.core.words import headline

if TYPE_CHECKING:
    import anthropic

Client: TypeAlias = (
    "anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex"
)
_CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
)
_NEEDED = {"bedrock": "boto3", "vertex": "google.auth"}


def can_call_a_model(settings: Settings) -> bool:
    """Whether the user has set something up. It is not tried, and the SDK is not imported."""
    return bool(settings.base_url) or settings.provider != "anthropic" or _has_credentials()


def _has_credentials() -> bool:
    if any(os.environ.get(name) for name in _CREDENTIALS):
        return True
    usual = Path.home() / ".config" / "anthropic"
    if os.name == "nt":
        usual = Path(os.environ.get("APPDATA", "")) / "Anthropic"
    folder = Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or usual)
    return any(os.path.isfile(folder / name) for name in ("active_config", "configs/default.json"))


def make_client(settings: Settings) -> Client:
    """The SDK takes over a second to import, so call this off the event loop."""
    import anthropic

    _require_extra(settings.provider)
    headers = {"Connection": "close"} if settings.base_url else {}  # llama.cpp drops reused ones.
    # Our own retries can be seen and cancelled; the SDK's cannot.
    options: dict[str, Any] = {"max_retries": 0, "timeout": 300, "base_url": settings.base_url}
    try:
        # Left to the SDK, a client that cannot be made would print a traceback as it is collected.
        options["http_client"] = anthropic.DefaultAsyncHttpxClient()
        if settings.provider == "bedrock":
            return anthropic.AsyncAnthropicBedrock(default_headers=headers, **options)
        if settings.provider == "vertex":
            options["access_token"] = os.environ.get("CLOUDSDK_AUTH_ACCESS_TOKEN") or None
            return anthropic.AsyncAnthropicVertex(default_headers=headers, **options)
        if workspace := os.environ.get("ANTHROPIC_WORKSPACE_ID"):
            headers["anthropic-workspace-id"] = workspace
        if settings.base_url and not _has_credentials():
            options["api_key"] = "none"
        return anthropic.AsyncAnthropic(default_headers=headers, **options)
    except ImportError as error:
        raise GreenloopError(
            f"Your proxy needs a package that greenloop lacks: {headline(str(error))} "
            "Install `greenloop[socks]`, or unset the proxy's variable."
        ) from None
    except anthropic.AnthropicError as error:
        raise GreenloopError(str(error), Action.SET_API_KEY) from None
    except Exception as error:  # Each cloud's library has errors of its own.
        message = f"The client for {settings.provider} cannot be made: {error}"
        raise GreenloopError(message) from None


def _require_extra(provider: str) -> None:
    try:
        if provider in _NEEDED:
            importlib.import_module(_NEEDED[provider])
    except ImportError:
        message = f"The provider {provider} needs more packages. Install `greenloop[{provider}]`."
        raise GreenloopError(message) from None
