"""A monitor's settings as users write them, on the command line or in a site's file."""

from collections.abc import Sequence
from typing import Any

from akpca._base.notes import InputError
from akpca._base.time import Length
from akpca._base.words import shown
from akpca._estimators.model import check_settings
from akpca._monitor.events import SEVERITIES, Severity
from akpca._monitor.monitor import KernelPCAMonitor


def parse_model(**given: Any) -> dict[str, Any]:
    """The monitor's parameters, checked. Those that are None were not given."""
    settings = {name: value for name, value in given.items() if value is not None}
    if (components := settings.pop("components", None)) is not None:
        settings["n_components"] = int(components) if components.is_integer() else components
    if "inputs" in settings:
        names = [name.strip() for name in settings["inputs"] if name.strip()]
        settings["inputs"] = None if [name.lower() for name in names] in ([], ["none"]) else names
    if "cycles" in settings:
        settings["cycles"] = _parse_cycles(settings["cycles"])
    for name in settings.keys() & {"settle", "dead_after"}:
        settings[name] = _parse_length(settings[name], name)
    check_settings(KernelPCAMonitor(**settings))
    return settings


def parse_severity(text: str) -> Severity:
    for severity in SEVERITIES:
        if severity == text.lower():
            return severity
    raise InputError(f"{shown(text)} is no severity.", "{notify_from} takes low, medium or high.")


def _parse_cycles(words: Sequence[str]) -> str | list[str] | None:
    periods = sorted({word.strip().lower() for word in words})
    if periods == ["auto"]:
        return "auto"
    if periods in (["none"], []):
        return None
    if not set(periods) <= {"day", "week"}:
        raise InputError(
            f"{shown(','.join(words))} is no cycle.",
            "{cycles} takes auto, none, day, week or day,week.",
        )
    return periods


def _parse_length(text: str, setting: str) -> int | str | None:
    if text.strip().lower() == "auto":
        return None
    length = Length.parse(text, setting)
    return text.strip() if length.seconds else length.n_rows
