"""Numbers and users' text, as the page and the figures show them."""

import re
from datetime import datetime, timedelta

from akpca._base.words import counted

# Plotly reads tags, entities, %{templates} and $TeX$ in its strings.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>%$"}
_ENDINGS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]{1,6}){1,2}$", re.IGNORECASE)  # such as .csv.gz
MOST_QUOTED_LEVEL = 1000  # times the limit: past it, the figure tells only how still a sensor was


def inert(text: str, max_length: int = 80) -> str:
    """`text` in a form that Plotly shows letter for letter."""
    if len(text) > max_length:  # tag names tend to differ at their ends
        half = max_length // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.translate(_ENTITIES)


def short(value: float) -> str:
    """
    >>> short(1.004), short(12.34), short(1234.5), short(2.5e9)
    ('1.00', '12.3', '1,234', '2.5e+09')
    """
    if not 0.01 <= value < 1e6:
        return f"{value:.2g}"
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def times_the_limit(level: float) -> str:
    """
    >>> times_the_limit(12.34), times_the_limit(1.9e6)
    ('12.3 times the limit', 'over 1,000 times the limit')
    """
    said = f"over {MOST_QUOTED_LEVEL:,}" if level > MOST_QUOTED_LEVEL else short(max(level, 0.01))
    return f"{said} times the limit"


def name_in_words(file_name: str) -> str:
    """
    >>> name_in_words("north_pump_P-101.csv.gz"), name_in_words("line 2.1.parquet")
    ('north pump P-101', 'line 2.1')
    """
    return _ENDINGS.sub("", file_name).replace("_", " ").strip()


def written(time: datetime | timedelta) -> str:
    """
    >>> written(datetime(2024, 3, 1, 11, 40)), written(timedelta(hours=26, seconds=1.5))
    ('2024-03-01 11:40:00', '26:00:01.5')
    """
    if isinstance(time, datetime):
        is_to_milliseconds = time.microsecond and not time.microsecond % 1000
        return time.isoformat(" ", "milliseconds" if is_to_milliseconds else "auto")
    minutes, rest = divmod(abs(time), timedelta(minutes=1))
    seconds = f"{rest.total_seconds():09.6f}".rstrip("0").removesuffix(".")
    return f"{'-' * (time < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds}"


def duration(seconds: float) -> str:
    """
    >>> duration(0.25), duration(95), duration(7200), duration(94_000)
    ('0.25 s', '1 min 35 s', '2 h', '1 day 2 h 7 min')
    """
    if seconds < 60:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60) if seconds < 3600 else (round(seconds / 60), 0)
    days, hours = divmod(minutes // 60, 24)
    parts = {counted(days, "day"): days, f"{hours} h": hours}
    parts |= {f"{minutes % 60} min": minutes % 60, f"{rest} s": rest}
    return " ".join(text for text, amount in parts.items() if amount)


def listed(names: list[str], most: int = 5) -> str:
    """
    >>> listed(["a", "b"]), listed(["a", "b", "c"], most=1)
    ('a, b', 'a and 2 more')
    """
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
