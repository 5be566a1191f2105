"""What was wrong with a file's rows, counted for one warning."""

from collections import Counter

from akpca._base.notes import InputError, Note, Warn


class Flaws:
    def __init__(
        self, name: str, warn: Warn, *, is_strict: bool = False, is_live: bool = False
    ) -> None:
        self._name, self.warn, self._is_strict, self._is_live = name, warn, is_strict, is_live
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, Note] = {}
        self.rejected: Counter[str] = Counter()  # rows that could not be used, by the reason

    def note(self, kind: str, count: int, example: str, advice: str = "") -> None:
        """`kind` has an "s" in braces for the plural. A live run may never end, so it tells now."""
        if self._is_live and kind not in self._counts:
            fact = f"A {kind.replace('{s}', '')}: {example}. More are counted at the end."
            self.warn(Note(fact, advice))
        self._counts[kind] += count
        self._examples.setdefault(kind, Note(example, advice))

    def check(self, example: str) -> None:
        """For what strict reading does not let pass."""
        if self._is_strict:
            raise InputError(
                f"{self._name}, {example}.",
                "Correct it, or name it with {missing}; without {strict} it would be a gap.",
            )

    def report(self) -> None:
        parts = [
            f"{count:,} {kind.replace('{s}', 's' * (count > 1))} ({self._examples[kind].fact})"
            for kind, count in self._counts.items()
        ]
        if parts:
            advice = " ".join(filter(None, (each.advice for each in self._examples.values())))
            self.warn(Note(f"Found {'; '.join(parts)}, in {self._name}.", advice))
        self._counts.clear()
        self._examples.clear()
