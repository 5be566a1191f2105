"""Which rows train a monitor: the first ones, those of some periods, or all of a table."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from akpca._base.arrays import Flags
from akpca._base.batch import Batch
from akpca._base.limits import MAX_TRAINING_CELLS
from akpca._base.notes import InputError, Note
from akpca._base.time import LONGEST, SECOND, Times, usual_step
from akpca._base.words import counted, shown
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.rows import Rows

DEFAULT_ROWS = 500
_CONFIRMING_ROWS = 5  # in a row past the end of a period. Fewer may be wrong stamps.


class Trainer:
    """Collects the training rows as they arrive. This one takes all in which the machine runs."""

    def __init__(self, table_name: str, voice: Voice) -> None:
        self._table_name, self._voice = table_name, voice
        self._taken: list[Rows] = []
        self._n_taken = self._n_left_out = 0

    def feed(self, rows: Rows) -> Rows | None:
        """Once the training rows are complete, the rows that come after them."""
        self._take(rows, rows.is_running)
        return None

    def finish(self) -> Rows | None:
        """At the end of the input: any rows that it has held back, and does not need."""
        return None

    def collect(self) -> Rows:
        """The training rows. It says which they are."""
        if not self._n_taken:
            raise InputError(
                f"{self._table_name} has no rows to train on.", "Check it, and any {running}."
            )
        rows = Rows.join(self._taken)
        self._voice.tell(self._describe(rows.batch))
        return rows

    def _describe(self, batch: Batch) -> Note:
        return Note(f"Training on the {batch.n_rows:,} rows of {self._table_name}.")

    def _take(self, rows: Rows, is_chosen: Flags) -> None:
        self._taken.append(rows.at(is_chosen))
        self._n_taken += int(is_chosen.sum())
        self._n_left_out += int((~is_chosen).sum())
        if self._n_taken * rows.batch.values.shape[1] > MAX_TRAINING_CELLS:
            raise InputError(
                f"The training rows hold more than the limit of {MAX_TRAINING_CELLS:,} values.",
                "Train on a shorter stretch: a few thousand rows are plenty.",
            )


class FirstRows(Trainer):
    def __init__(self, table_name: str, voice: Voice, n_wanted: int) -> None:
        super().__init__(table_name, voice)
        self._n_wanted = n_wanted

    def feed(self, rows: Rows) -> Rows | None:
        counts = self._n_taken + np.cumsum(rows.is_running)
        stop = int(np.searchsorted(counts, self._n_wanted)) + 1
        self._take(rows.at(slice(stop)), rows.is_running[:stop])
        return rows.at(slice(stop, None)) if self._n_taken >= self._n_wanted else None

    def finish(self) -> Rows | None:
        if self._n_taken:
            raise InputError(
                f"Training needs {self._n_wanted:,} rows, but {self._table_name} has only "
                f"{self._n_taken:,}.",
                "Give {train} a smaller number.",
            )
        return None

    def _describe(self, batch: Batch) -> Note:
        return Note(f"Training on the first {batch.n_rows:,} rows.")


class DefaultRows(FirstRows):
    """The first 500 rows, or half of a shorter table. So rows wait until its length is known."""

    def __init__(self, table_name: str, voice: Voice) -> None:
        super().__init__(table_name, voice, DEFAULT_ROWS)
        self._waiting: list[Rows] = []
        self._n_running = 0

    def feed(self, rows: Rows) -> Rows | None:
        self._waiting.append(rows)
        self._n_running += int(rows.is_running.sum())
        return super().feed(Rows.join(self._waiting)) if self._n_running > DEFAULT_ROWS else None

    def finish(self) -> Rows | None:
        self._n_wanted = self._n_running // 2
        return super().feed(Rows.join(self._waiting)) if self._n_wanted else None

    def _describe(self, batch: Batch) -> Note:
        return Note(
            f"Training on the first {batch.n_rows:,} rows, taken to be normal.",
            "Choose others with {train}, {train_period} or {train_file}.",
        )


class _Bound(NamedTuple):
    nanoseconds: float
    is_zoned: bool = False  # else it is by the clock on the wall

    def is_reached(self, times: Times, slack: float = 0) -> Flags:
        stamps = times.nanoseconds if self.is_zoned else times.on_the_wall
        return stamps >= self.nanoseconds - slack


class Periods(Trainer):
    """A period runs up to its end, and not including it. Monitoring starts after the last."""

    def __init__(self, table_name: str, voice: Voice, texts: tuple[str, ...]) -> None:
        super().__init__(table_name, voice)
        self._texts = texts
        self._n_inside = np.zeros(len(texts), int)
        self._first_time = ""
        self._is_over = False

    def feed(self, rows: Rows) -> Rows | None:
        times = rows.batch.times
        if times is None:
            raise InputError(
                f"{self._table_name} has no time.", "{train_period} needs a time: see {time}."
            )
        periods = [_parse_period(text, times.is_dated) for text in self._texts]
        is_past = np.array([end.is_reached(times) for _, end in periods])
        is_inside = np.array([start.is_reached(times) for start, _ in periods]) & ~is_past
        is_inside &= rows.is_running
        self._n_inside += is_inside.sum(axis=1)
        self._first_time = self._first_time or times.at(slice(1)).written()[0]
        last_end = max(end for _, end in periods)
        is_at_end = last_end.is_reached(times, slack=usual_step(times.nanoseconds))[-1]
        is_endless = last_end.nanoseconds == LONGEST
        self._is_over = bool(is_at_end or is_past.all(axis=0).any() or is_endless)
        is_over = np.pad(is_past.all(axis=0), (0, _CONFIRMING_ROWS - 1), constant_values=True)
        stays_over = sliding_window_view(is_over, _CONFIRMING_ROWS).all(axis=1)
        stop = int(stays_over.argmax()) if stays_over.any() else len(times)
        self._take(rows.at(slice(stop)), np.any(is_inside, axis=0)[:stop])
        return rows.at(slice(stop, None)) if stop < len(times) else None

    def collect(self) -> Rows:
        if self._taken and not self._n_inside.all():
            raise InputError(
                f"The period {self._texts[self._n_inside.argmin()]} holds no row of "
                f"{self._table_name} to train on. The table starts at {self._first_time}.",
                "Give {train_period} a stretch within its span.",
            )
        rows = super().collect()
        if not self._is_over:
            self._voice.warn(
                Note(
                    f"{self._table_name} ends before the training period does.",
                    "A later run will not add to the training: to have it all, train anew once "
                    "the period is over.",
                )
            )
        return rows

    def _describe(self, batch: Batch) -> Note:
        assert batch.times is not None
        first, last = batch.times.at(np.array([0, -1])).written()
        fact = f"Training on {batch.n_rows:,} rows, from {first} to {last}."
        if self._n_left_out:
            fact += f" Up to there, {counted(self._n_left_out, 'other row')} left out."
        return Note(fact)


def choose_trainer(job: Job, table_name: str, voice: Voice) -> Trainer:
    if job.train_period:
        return Periods(table_name, voice, job.train_period)
    return FirstRows(table_name, voice, job.train) if job.train else DefaultRows(table_name, voice)


def _parse_period(text: str, is_dated: bool) -> tuple[_Bound, _Bound]:
    try:
        first, last = (part.strip() for part in text.split(".."))
        start = _parse_bound(first, is_dated) if first else _Bound(-LONGEST)
        end = _parse_bound(last, is_dated) if last else _Bound(LONGEST)
    except ValueError:
        example = "2024-01-01..2024-03-01T12:00" if is_dated else "0..3600, in seconds"
        raise InputError(
            f"{shown(text)} is no period.", f"{{train_period}} takes FROM..TO, as {example}."
        ) from None
    if start >= end:
        raise InputError(
            f"The period {shown(text)} ends no later than it starts.", "Correct {train_period}."
        )
    return start, end


def _parse_bound(text: str, is_dated: bool) -> _Bound:
    if not is_dated:
        return _Bound(float(text) * SECOND)
    is_month = len(text) == len("2024-01")
    moment = datetime.fromisoformat(f"{text}-01" if is_month else text)
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return _Bound(round(seconds * 1e6) * 1000, is_zoned=moment.tzinfo is not None)
