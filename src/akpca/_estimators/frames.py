"""Data frames of pandas, Polars and PyArrow alike: their variables, and their time."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from akpca._base.arrays import Numbers, as_floats
from akpca._base.batch import Batch, Column, Schema
from akpca._base.roles import infer_roles
from akpca._base.time import LONGEST, NO_TIME, Nanoseconds, Times


def training_batch(X: Any, rows: Numbers, names: list[str], has_names: bool, first: int) -> Batch:
    """`rows` are the checked numbers of `X`. Those from `first` on decide each column's role."""
    times, used = times_of(X), slice(first, None)
    roles = infer_roles(as_floats(rows[used]), None if times is None else times.at(used))
    columns = tuple(map(Column, names, roles))
    return Batch.of(Schema(columns, has_names=has_names), rows, times)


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
        offsets = np.zeros(len(series), np.int64)
        if series.dtype == nw.Duration:
            return Times(_nanoseconds(series), offsets, "elapsed")
        return Times(_nanoseconds(series), offsets, "local")
    utc = _nanoseconds(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
    wall = _nanoseconds(series.dt.replace_time_zone(None))
    is_known = (utc != NO_TIME) & (wall != NO_TIME)
    return Times(np.where(is_known, utc, NO_TIME), np.where(is_known, wall - utc, 0), "zoned")


def _nanoseconds(series: "nw.Series[Any]") -> Nanoseconds:
    """A time that 64 bits of nanoseconds cannot hold, such as the year 9999, is unknown."""
    values = series.to_numpy().astype("m8[us]" if series.dtype == nw.Duration else "M8[us]")
    microseconds = values.view(np.int64)
    is_known = ~np.isnat(values) & (np.abs(microseconds) < LONGEST / 1000)
    return np.where(is_known, microseconds * 1000, NO_TIME)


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


def fill_outline(outline: Any, columns: Mapping[str, Numbers]) -> Any:
    frame = nw.from_native(outline, eager_only=True)
    names = [name for name in _time_columns(frame) if name not in columns]
    return frame.with_columns(_series(frame, columns))[:, [*names, *columns]].to_native()


def _series(frame: "nw.DataFrame[Any]", columns: Mapping[str, Numbers]) -> list[Any]:
    backend = frame.implementation
    return [nw.new_series(name, values, backend=backend) for name, values in columns.items()]
