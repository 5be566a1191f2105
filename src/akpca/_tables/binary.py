"""Tables that state their own types: NumPy's .npy and Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from akpca._tables.base import ReadOptions, TableError, check_width
from akpca._tables.cells import Kind
from akpca._tables.columns import sort_columns
from akpca._tables.table import Block, Table, label_rows

_CELLS_PER_BLOCK = 100_000


@contextmanager
def _decoding(name: str, format_name: str) -> Iterator[None]:
    """Report a damaged file; the decoders raise many types of exception for one."""
    try:
        yield
    except Exception as error:
        raise TableError(
            f"{name} cannot be read as {format_name} ({error}). "
            "Save it again, with plain numbers in its columns."
        ) from error


class _TypedTable(Table):
    """A table whose length is known and whose columns need no parsing."""

    def __init__(
        self,
        name: str,
        header: list[str] | None,
        kinds: list[Kind],
        n_rows: int,
        options: ReadOptions,
    ) -> None:
        if n_rows <= 0:
            raise TableError(f"{name} has no rows.")
        super().__init__(name, sort_columns(header, kinds, options, name), bool(header), options)
        self._n_rows, self._n_read = n_rows, 0
        self._block_rows = max(1, _CELLS_PER_BLOCK // len(kinds))
        for i in self._variables:
            if kinds[i] is not Kind.NUMBER:
                raise TableError(
                    f"{self._place(1, i)}: it is not stored as numbers. Take it out of --columns."
                )

    @property
    def fraction_read(self) -> float:
        return self._n_read / self._n_rows

    def _next_block(self, values: np.ndarray, label_columns: list[list[str]]) -> Block:
        first, self._n_read = self._n_read + 1, self._n_read + len(values)
        labels = label_rows(label_columns, len(values))
        return Block(values.astype(np.float64), labels, np.arange(first, self._n_read + 1))


class NpyTable(_TypedTable):
    """A memory-mapped array: a matrix, one column, or records with named fields."""

    def __init__(self, name: str, path: str, options: ReadOptions) -> None:
        with _decoding(name, ".npy"):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        fields = list(array.dtype.names or ())
        if array.ndim not in ((1,) if fields else (1, 2)):
            raise TableError(
                f"{name} holds an array of shape {array.shape}. Reshape it to (rows, columns)."
            )
        self._array = array[:, None] if array.ndim == 1 and not fields else array
        self._fields = fields
        width = len(fields) or self._array.shape[1]
        check_width(width, name)
        types = [array.dtype[field] for field in fields] or [array.dtype] * width
        known = dict.fromkeys("biuf", Kind.NUMBER) | dict.fromkeys("Mm", Kind.TIME)
        kinds = [known.get(dtype.kind, Kind.WORD) for dtype in types]
        super().__init__(name, fields or None, kinds, len(array), options)

    def _describe(self) -> str:
        return f"NumPy array, {self._n_rows:,} rows"

    def _read(self) -> Iterator[Block]:
        for start in range(0, self._n_rows, self._block_rows):
            rows = self._array[start : start + self._block_rows]
            if self._fields:
                columns = [rows[field] for field in self._fields]
                values = np.column_stack([columns[i] for i in self._variables])
                labels = [list(map(str, columns[i])) for i in self._columns.labels]
            else:
                values, labels = np.asarray(rows[:, self._variables]), []
            yield self._next_block(values, labels)


class ParquetTable(_TypedTable):
    """A Parquet file, read by batches."""

    def __init__(self, name: str, stream: IO[bytes], options: ReadOptions) -> None:
        try:
            from pyarrow import parquet
        except ImportError:
            raise TableError(
                f"{name} is a Parquet file, which needs pyarrow. Install akpca with the extra "
                "[parquet]."
            ) from None
        with _decoding(name, "Parquet"):
            self._file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            schema = self._file.schema_arrow
            header = schema.names
        check_width(len(header), name)
        kinds = [_arrow_kind(field.type) for field in schema]
        super().__init__(name, header, kinds, self._file.metadata.num_rows, options)

    def _describe(self) -> str:
        return f"Parquet, {self._n_rows:,} rows"

    def _read(self) -> Iterator[Block]:
        with _decoding(self.name, "Parquet"):
            for batch in self._file.iter_batches(self._block_rows, use_threads=False):
                numbers = [batch.column(i).cast("float64", safe=False) for i in self._variables]
                values = np.column_stack([n.to_numpy(zero_copy_only=False) for n in numbers])
                labels = [_arrow_texts(batch.column(i)) for i in self._columns.labels]
                yield self._next_block(values, labels)


def _arrow_kind(arrow_type: Any) -> Kind:
    from pyarrow import types

    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    if any(test(arrow_type) for test in numeric):
        return Kind.NUMBER
    return Kind.TIME if types.is_temporal(arrow_type) else Kind.WORD


def _arrow_texts(column: Any) -> list[str]:
    return ["" if value is None else str(value) for value in column.to_pylist()]
