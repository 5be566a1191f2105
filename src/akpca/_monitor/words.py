"""An event in words."""

import math

from akpca._monitor.events import Event

_LISTED_VARIABLES = 3
_WORTH_NAMING = 0.1  # of the strongest variable's contribution


def describe(event: Event, *, is_later: bool = False) -> str:
    """Its readings are from its first rows. Told later, they must not pass for present ones."""
    if event.kind == "rebaseline":
        return "re-baselined"
    readings = zip(event.variables, event.actual, event.expected, strict=True)
    phrases = [describe_variable(event, *each) for each in readings]
    named = [phrase for place, phrase in enumerate(phrases) if _is_worth_naming(event, place)]
    sensors = ", ".join(named[:_LISTED_VARIABLES])
    if event.kind == "sensor":
        n_more = len(phrases) - _LISTED_VARIABLES
        others = f", and {n_more:,} more" if n_more > 0 else ""
        return f"{sensors}{others}"
    if event.kind == "drift":
        return f"sensor drift since training; {sensors}"
    said = "alarm"
    if event.kind == "escalation":
        said = (
            "an alarm has grown worse"
            if event.trend == "rising"
            else "something new during an alarm"
        )
    if event.recurrences > 1:
        said += f" that has come back {event.recurrences:,} times"
    if has_telling_peak(event):
        said += f", peak {event.peak:,.1f} times the limit"
    said += f"; at first, {sensors}" if is_later else f"; {sensors}"
    if event.peak_variables and event.peak_variables[:1] != event.variables[:1]:
        said += f"; at the peak, {event.peak_variables[0]} had moved most"
    return said


def _is_worth_naming(event: Event, place: int) -> bool:
    """A sensor that is related to the faulty one contributes too, though it reads as it should."""
    is_strong = event.contributions[place] >= _WORTH_NAMING * max(event.contributions)
    return place == 0 or (is_strong and event.variables[place] not in event.plausible)


def has_telling_peak(event: Event) -> bool:
    """A variable that never moved in training has an arbitrary scale, and so has its peak."""
    strongest = {*event.variables[:1], *event.peak_variables[:1]}
    return event.kind in ("alarm", "escalation") and strongest.isdisjoint(event.constants)


def describe_variable(event: Event, name: str, actual: float, expected: float) -> str:
    """The reading may be of any of the event's rows."""
    if name in event.constants and event.kind != "sensor":
        expected = event.expected[event.variables.index(name)]
        if not math.isnan(actual) and actual != expected:
            return f"{name} was always {expected:.10g}, is now {actual:.10g}"
    return describe_reading(event.kind, name, actual, expected)


def describe_reading(kind: str, name: str, actual: float, expected: float) -> str:
    if math.isnan(actual):
        return f"{name} is dead" if kind == "sensor" else name
    # Enough digits to tell the two apart, for a reading such as 2705.3 against 2704.1.
    ratio = abs(actual) / (abs(actual - expected) or math.inf)
    digits = min(3 + int(math.log10(max(ratio, 1))), 10)
    # The exact value can tell why a sensor froze, as 32767 does.
    said = f"is frozen at {actual:.7g}" if kind == "sensor" else f"read {_round(actual, digits)}"
    return f"{name} {said} (expected {_round(expected, digits)})"


def _round(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):.10g}"
