"""When a file starts, which way it runs, and in which year if its dates name none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from akpca._base.time import DAY, NO_TIME, Nanoseconds, usual_step
from akpca._tables.clock import Clock
from akpca._tables.formats.sheet import Sheet
from akpca._tables.infer.sample import Sample
from akpca._tables.order import REACH, YEAR, Days, Turns, Years, direction_of, without_far_stamps
from akpca._tables.plan import Timing
from akpca._tables.stamps import ANY_YEAR

_MOST_AHEAD = 61 * DAY  # of the latest row handled: a file that ends later is of the year before


def sampled_times(sample: Sample, clock: Clock) -> Nanoseconds:
    """Running on over midnight, or over New Year."""
    times = sample.times_by(clock)
    if clock.is_time_of_day:
        return Days().unwrap(times)
    return Years(ANY_YEAR).unwrap(times) if clock.lacks_year else times


def find_timing(sheet: Sheet, sample: Sample, clock: Clock) -> Timing:
    times, starts = sampled_times(sample, clock), {}
    for each in filter(None, (clock, clock.rival)):
        own = sampled_times(sample, each)
        starts[each.note] = int(without_far_stamps(own[own != NO_TIME]).min())
    timing = Timing(clock, usual_step(times), direction_of(times), starts)
    return _with_span(sheet, sample, timing) if clock.lacks_year else timing


def _with_span(sheet: Sheet, sample: Sample, timing: Timing) -> Timing:
    """By a pass over the stamps of the whole file, in years of 366 days."""
    clock, turns, ends = timing.clock, Turns(YEAR), []
    passes = (texts for _, texts in sheet.texts(clock.columns))
    for texts in [sample.texts] if sheet.origin.is_live else passes:
        times = clock.read(texts, np.arange(len(texts[clock.columns[0]]))).times
        if len(times := times[times != NO_TIME]):
            times = times + turns.of(times)[0] * YEAR
            ends.append(np.delete(times, slice(REACH, -REACH)) if len(times) > 2 * REACH else times)
    times = np.concatenate(ends)
    top, bottom = without_far_stamps(times[:REACH])[0], without_far_stamps(times[-REACH:])[-1]
    start, end = sorted([int(top), int(bottom)])
    starts = {note: start + own - timing.start for note, own in timing.starts.items()}
    return _moved(replace(timing, starts=starts, end=end, first_year=ANY_YEAR), -_year_of(start))


def with_years(timings: Sequence[Timing], latest_time: int | None) -> list[Timing]:
    """For the files of one table, whose dates have no year."""
    if latest_time is not None:
        limit = _in_even_years(latest_time) + _MOST_AHEAD
        return [_moved(each, (limit - each.end) // YEAR) for each in timings]
    # The files start after the longest stretch of the year in which none starts.
    starts = np.sort([each.start for each in timings])
    first = starts[np.diff(starts, prepend=starts[-1] - YEAR).argmax()]
    return [_moved(each, int(each.start < first)) for each in timings]


def _moved(timing: Timing, n_years: int) -> Timing:
    starts = {note: start + n_years * YEAR for note, start in timing.starts.items()}
    end = timing.end + n_years * YEAR
    return replace(timing, starts=starts, end=end, first_year=timing.first_year + n_years)


def _new_year(year: int) -> int:
    return int(np.datetime64(f"{year}-01-01", "ns").astype(np.int64))


def _year_of(time: int) -> int:
    """From `ANY_YEAR`."""
    return (time - _new_year(ANY_YEAR)) // YEAR


def _in_even_years(time: int) -> int:
    """To within a day, as if every year since `ANY_YEAR` had had 366."""
    year = np.datetime64(time, "ns").astype("M8[Y]").item().year
    return _new_year(ANY_YEAR) + (year - ANY_YEAR) * YEAR + time - _new_year(year)
