"""Which rows train a monitor: the first ones, those of some periods, or all of a table."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from akpca._base.arrays import Flags
from akpca._base.batch import Batch
from akpca._base.limits import MAX_TRAINING_CELLS
from akpca._base.notes import InputError, Note
from akpca._base.time import LONGEST, NO_TIME, Times, spoken, usual_step
from akpca._base.words import counted
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.periods import Bound, Period
from akpca._pipeline.rows import Rows

DEFAULT_ROWS = 500
_CONFIRMING_ROWS = 5  # in a row past the end of a period. Fewer may be wrong stamps.
_TELLING_ROWS = 15  # whose stamps show where a stream is, and its pace, even if a few are wrong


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


class _UpToATime(Trainer):
    """Training ends with the first of several rows in a row that are past its end."""

    def __init__(self, table_name: str, voice: Voice, setting: str) -> None:
        super().__init__(table_name, voice)
        self._setting = setting
        self._doubtful: list[Rows] = []  # past the end, but too few so far
        self._latest: list[Times] = []
        self._is_over = False

    def finish(self) -> Rows | None:
        return Rows.join(self._doubtful) if self._doubtful else None

    def _times_of(self, rows: Rows) -> Times:
        if rows.batch.times is None:
            raise InputError(
                f"{self._table_name} has no time.",
                f"{{{self._setting}}} needs a time: see {{time}}.",
            )
        return rows.batch.times

    def _split(self, rows: Rows, ends: Sequence[Bound]) -> tuple[Rows, Rows | None]:
        """The rows before the end; and those after it, once it has surely come."""
        recent = Times.joined([*self._latest, self._times_of(rows)]).at(slice(-_TELLING_ROWS, None))
        rows = Rows.join([*self._doubtful, rows])
        is_past = np.all([end.is_reached(self._times_of(rows)) for end in ends], axis=0)
        padded = np.pad(is_past, (0, _CONFIRMING_ROWS), constant_values=True)
        stop = int(sliding_window_view(padded, _CONFIRMING_ROWS).all(axis=1).argmax())
        rest = rows.at(slice(stop, None))
        is_confirmed = rest.batch.n_rows >= _CONFIRMING_ROWS
        self._doubtful = [rest] if rest.batch.n_rows and not is_confirmed else []
        self._latest, step = [recent], usual_step(recent.nanoseconds)
        self._is_over = is_confirmed or all(end.is_reached(recent, step)[-1] for end in ends)
        return rows.at(slice(stop)), rest if is_confirmed else None

    def _describe(self, batch: Batch) -> Note:
        assert batch.times is not None
        first, last = batch.times.at(np.array([0, -1])).written()
        fact = f"Training on {batch.n_rows:,} rows, from {first} to {last}."
        if self._n_left_out:
            fact += f" Up to there, {counted(self._n_left_out, 'other row')} left out."
        return Note(fact)


class FirstSpan(_UpToATime):
    """The running rows of the first so long, counted from the first of them."""

    def __init__(self, table_name: str, voice: Voice, span: int) -> None:
        super().__init__(table_name, voice, "train")
        self._span = span
        self._first_stamps = np.empty(0, np.int64)

    def feed(self, rows: Rows) -> Rows | None:
        if n_missing := _TELLING_ROWS - len(self._first_stamps):
            stamps = self._times_of(rows).nanoseconds
            telling = np.flatnonzero(rows.is_running & (stamps != NO_TIME))[:n_missing]
            self._first_stamps = np.append(self._first_stamps, stamps[telling])
            stop = telling[-1] + 1 if len(telling) == n_missing else len(stamps)
            super().feed(rows.at(slice(stop)))
            rows = rows.at(slice(stop, None))
        if not rows.batch.n_rows:
            return None
        before, rest = self._split(rows, [Bound(self._start + self._span, is_zoned=True)])
        super().feed(before)
        return rest

    def finish(self) -> Rows | None:
        if self._n_taken and not self._is_over:
            raise InputError(
                f"Training needs {spoken(self._span)} of rows, but {self._table_name} ends sooner, "
                f"after {counted(self._n_taken, 'row')}.",
                "Give {train} a shorter time.",
            )
        return super().finish()

    @property
    def _start(self) -> int:
        """The earliest of the first stamps, but for any that lie far from the others."""
        stamps = np.sort(self._first_stamps)
        reach = 2 * len(stamps) * round(usual_step(stamps))
        return int(stamps[stamps >= int(stamps[len(stamps) // 2]) - reach][0])


class Periods(_UpToATime):
    """Monitoring starts after the last of them."""

    def __init__(self, table_name: str, voice: Voice, texts: tuple[str, ...]) -> None:
        super().__init__(table_name, voice, "train_period")
        self._texts = texts
        self._n_inside = np.zeros(len(texts), int)
        self._first_time = ""
        self._is_endless = False

    def feed(self, rows: Rows) -> Rows | None:
        times = self._times_of(rows)
        periods = [Period.parse(text, times.is_dated) for text in self._texts]
        self._first_time = self._first_time or times.at(slice(1)).written()[0]
        self._is_endless = any(period.end.nanoseconds == LONGEST for period in periods)
        before, rest = self._split(rows, [period.end for period in periods])
        is_inside = np.array([period.holds(self._times_of(before)) for period in periods])
        is_inside &= before.is_running
        self._n_inside += is_inside.sum(axis=1)
        self._take(before, np.any(is_inside, axis=0))
        return rest

    def collect(self) -> Rows:
        if self._taken and not self._n_inside.all():
            raise InputError(
                f"The period {self._texts[self._n_inside.argmin()]} holds no row of "
                f"{self._table_name} to train on. The table starts at {self._first_time}.",
                "Give {train_period} a stretch within its span.",
            )
        rows = super().collect()
        if not self._is_over and not self._is_endless:
            self._voice.warn(
                Note(
                    f"{self._table_name} ends before the training period does.",
                    "A later run will not add to the training: to have it all, train anew once "
                    "the period is over.",
                )
            )
        return rows


def choose_trainer(job: Job, table_name: str, voice: Voice) -> Trainer:
    if job.train_period:
        return Periods(table_name, voice, job.train_period)
    if job.train_span:
        return FirstSpan(table_name, voice, job.train_span)
    return FirstRows(table_name, voice, job.train) if job.train else DefaultRows(table_name, voice)
