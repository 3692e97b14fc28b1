"""Rewrites the events that earlier releases stored, as the journal reads them."""

from typing import Any

from greenloop.core.consent import TEST_CHANGE, with_test_changes
from greenloop.core.errors import Action

# Grants have replaced `lift_confinement`. A stored run still names the cause in its summary.
_REMEDIES = {"allow_test_changes": Action.ALLOW_ITEMS, "lift_confinement": None}


def migrated(event: Any) -> Any:
    """Takes an event's JSON, which may be damaged, and changes it in place."""
    match event:
        case {"type": "started", "request": dict(request)}:
            _flag_to_consent(request)
            request.pop("edits_of_the_whole", None)  # An id no longer depends on other edits.
        case {"type": "resumed"}:
            _flag_to_consent(event)
        case {"type": "attempted", "attempt": {"validation": {"ask": True, "findings": findings}}}:
            _add_consents(findings)
        case {"type": "ended", "remedies": list(remedies)}:
            renamed = (_REMEDIES.get(each, each) for each in remedies)
            event["remedies"] = list(filter(None, renamed))
    return event


def _flag_to_consent(holder: dict[str, Any]) -> None:
    was_set = holder.pop("allow_test_changes", False)
    holder["allow"] = with_test_changes(holder.get("allow", ()), was_set)


def _add_consents(findings: list[dict[str, Any]]) -> None:
    """The first release asked only about tests, and gave no ids. The kind serves as one."""
    for finding in findings:
        if "consent" not in finding:
            details = {key: finding[key] for key in ("path", "line", "message")}
            finding["consent"] = {"id": TEST_CHANGE, "kind": TEST_CHANGE, **details}
