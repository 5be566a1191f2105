"""Numbers and users' text, as the page and the figures show them."""

# Plotly reads tags, entities, %{templates} and $TeX$ in its strings.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>%$"}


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
