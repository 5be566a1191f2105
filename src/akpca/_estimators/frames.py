"""Data frames of pandas, Polars and PyArrow alike: their variables, and their time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from akpca._base.arrays import Flags, Floats, Numbers

_MICROSECONDS = 1e6


class Times(NamedTuple):
    """Of some rows. NaN stands for a time that is unknown."""

    microseconds: Floats  # since 1970, in UTC if the times have a zone; or since the start
    offsets: Floats  # seconds from UTC to the clock on the wall; NaN without a zone
    is_elapsed: bool = False


@dataclass(frozen=True, eq=False)
class Recording:
    """Rows with what the table reader knows of them. It can stand wherever `X` does."""

    values: Floats
    times: Times | None
    is_held: Flags  # there was no new reading
    is_angle: Flags  # of each column

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.values


def frame_of(X: Any) -> "nw.DataFrame[Any] | None":
    if isinstance(X, np.ndarray | list | tuple):
        return None
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        return None  # scikit-learn says what it makes of those
    return frame if isinstance(frame, nw.DataFrame) else None


def _time_columns(frame: "nw.DataFrame[Any]") -> list[str]:
    names = [name for name, dtype in frame.schema.items() if dtype in (nw.Datetime, nw.Date)]
    if len(names) > 1:
        raise ValueError(
            f"X has several datetime columns: {names}. Keep the one that is the rows' time."
        )
    return names


def without_time(X: Any) -> Any:
    frame = frame_of(X)
    if frame is None or not (names := _time_columns(frame)):
        return X
    return frame.drop(names).to_native()


def numbers_in(frame: "nw.DataFrame[Any]") -> Numbers:
    """With NaN for whatever the library takes as missing."""
    dtypes = frame.schema.dtypes()
    if dtypes and all(dtype.is_float() or dtype.is_integer() for dtype in dtypes):
        numbers = frame.to_numpy()
        if numbers.dtype.kind in "fiu":
            return numbers.astype(np.float64, copy=False)
    numbers = np.empty(frame.shape)
    for i, column in enumerate(frame.iter_columns()):
        is_present = ~column.is_null().to_numpy().astype(bool)
        try:
            numbers[:, i], numbers[is_present, i] = np.nan, column.drop_nulls().to_numpy()
        except (TypeError, ValueError):
            raise ValueError(
                f"The column {column.name!r} holds text or other things that are no numbers. "
                "Drop it, or convert it to numbers or, if it is the time, to datetimes."
            ) from None
    return numbers


def times_of(X: Any) -> Times | None:
    """From a frame's datetime column or, failing that, its index."""
    if isinstance(X, Recording):
        return X.times
    frame = frame_of(X)
    if frame is None:
        return None
    if names := _time_columns(frame):
        return _times(frame.get_column(names[0]))
    index = nw.maybe_get_index(frame)
    if index is not None and hasattr(index, "to_timestamp"):  # of periods
        index = index.to_timestamp()
    if index is None or index.dtype.kind not in "Mm":
        return None
    return _times(nw.from_native(index.to_series(), series_only=True))


def _times(series: "nw.Series[Any]") -> Times:
    if getattr(series.dtype, "time_zone", None) is None:
        is_elapsed = series.dtype == nw.Duration
        return Times(_microseconds(series), np.full(len(series), np.nan), is_elapsed)
    utc, wall = series.dt.convert_time_zone("UTC"), series
    moments, on_the_wall = (_microseconds(each.dt.replace_time_zone(None)) for each in (utc, wall))
    return Times(moments, (on_the_wall - moments) / _MICROSECONDS)


def _microseconds(series: "nw.Series[Any]") -> Floats:
    values = series.to_numpy().astype("m8[us]" if series.dtype == nw.Duration else "M8[us]")
    return np.where(np.isnat(values), np.nan, values.view(np.int64))


def like(X: Any, values: Numbers) -> Any:
    """The values as a frame with the columns, the time and the index of `X`, if that is a frame."""
    frame = frame_of(X)
    if frame is None:
        return values
    names = frame.drop(_time_columns(frame)).columns
    return frame.with_columns(_series(frame, dict(zip(names, values.T, strict=True)))).to_native()


def outline_of(X: Any) -> Any:
    """A frame with the index and the time of `X` or, without a time, one column for its length."""
    frame = frame_of(X)
    if frame is None:
        return None
    kept = _time_columns(frame) or frame.columns[:1]
    return frame.drop([name for name in frame.columns if name not in kept]).clone().to_native()


def filled_outline(outline: Any, columns: Mapping[str, Numbers]) -> Any:
    frame = nw.from_native(outline, eager_only=True)
    names = [name for name in _time_columns(frame) if name not in columns]
    return frame.with_columns(_series(frame, columns))[:, [*names, *columns]].to_native()


def _series(frame: "nw.DataFrame[Any]", columns: Mapping[str, Numbers]) -> list[Any]:
    backend = frame.implementation
    return [nw.new_series(name, values, backend=backend) for name, values in columns.items()]
