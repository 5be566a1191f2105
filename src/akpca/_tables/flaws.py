"""What was wrong with a table's rows, counted for one warning."""

from collections import Counter

from akpca._tables.base import TableError, warn


class Flaws:
    def __init__(self, name: str, *, is_strict: bool = False, is_live: bool = False) -> None:
        self._name, self._is_strict, self._is_live = name, is_strict, is_live
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def note(self, kind: str, count: int, example: str) -> None:
        """`kind` has an "s" in braces for the plural. A live run may never end, so it tells now."""
        if self._is_live and kind not in self._counts:
            warn(f"A {kind.replace('{s}', '')}: {example}. More are counted at the end.")
        self._counts[kind] += count
        self._examples.setdefault(kind, example)

    def check(self, example: str) -> None:
        """For what --strict does not let pass."""
        if self._is_strict:
            raise TableError(
                f"{self._name}, {example}. Correct it, or name it with --missing; without --strict "
                "it would be a gap."
            )

    def report(self) -> None:
        parts = [
            f"{count:,} {kind.replace('{s}', 's' * (count > 1))} ({self._examples[kind]})"
            for kind, count in self._counts.items()
        ]
        if parts:
            warn(f"Found {'; '.join(parts)}, in {self._name}.")
        self._counts.clear()
