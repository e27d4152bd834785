"""Rows on their way out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from millpond import _display, _native
from millpond._errors import DataError, UsageError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from millpond._commits import Commit

Row = dict[str, Any]


class _Stream:
    """What a library is given to read."""

    def __init__(self, rows: _native.Rows, *, durations: bool) -> None:
        self._rows = rows
        self._durations = durations

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.arrow_stream(self._durations)


class Frame(ABC):
    """Anything that has rows. DuckDB, Polars, pandas and pyarrow can read it as it is."""

    _gives_durations: bool | None = None

    @abstractmethod
    def _rows(self) -> _native.Rows: ...

    @abstractmethod
    def _title(self) -> str: ...

    def pl(self) -> polars.DataFrame:
        """The rows as a Polars frame."""
        import polars

        rows = self._rows()
        if not rows.fits_durations():
            raise DataError("Polars has no type for an INTERVAL with months: cast it to VARCHAR", "Type")
        return polars.DataFrame(_Stream(rows, durations=True))

    def arrow(self) -> pyarrow.Table:
        """The rows as a pyarrow table."""
        import pyarrow

        return pyarrow.table(_Stream(self._rows(), durations=False))

    def df(self) -> pandas.DataFrame:
        """The rows as a pandas frame, which needs pyarrow too. Integers stay integers where some are NULL."""
        import pandas
        import pyarrow

        rows = self._rows()
        table = pyarrow.table(_Stream(rows, durations=rows.fits_durations()))
        nullable = {pyarrow.int32(): pandas.Int32Dtype(), pyarrow.int64(): pandas.Int64Dtype()}

        def exact_type(arrow_type: pyarrow.DataType) -> object:
            return pandas.ArrowDtype(arrow_type) if pyarrow.types.is_nested(arrow_type) else nullable.get(arrow_type)

        frame: pandas.DataFrame = table.to_pandas(types_mapper=exact_type)
        for position, column in enumerate(table.columns):
            if column.type in nullable and column.null_count == 0:
                frame.isetitem(position, column.to_numpy().copy())
        return frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Intervals are durations, unless one has months."""
        rows = self._rows()
        # DuckDB asks for the types first and for the rows later, so they must not change in between.
        if self._gives_durations is None:
            self._gives_durations = rows.fits_durations()
        return rows.arrow_stream(self._gives_durations)

    def __len__(self) -> int:
        return self._rows().count()

    def __repr__(self) -> str:
        rows = self._rows()
        return f"{_display.caption(self._title(), rows.count())}\n{rows.text(_display.SHOWN_ROWS)}".rstrip()

    def _repr_html_(self) -> str:
        rows = self._rows()
        columns = dict(rows.columns())
        shown = rows.first(_display.SHOWN_ROWS)
        if shown and isinstance(shown[0], tuple):
            columns["__diff"] = "BIGINT"
            shown = [{**row, "__diff": diff} for row, diff in shown]
        title = _display.caption(self._title(), rows.count())
        return _display.table(title, columns, [list(row.values()) for row in shown])


def each(rows: _native.Rows) -> Iterator[Any]:
    iterator = rows.iterate()
    while some := iterator.next_rows():
        yield from some


class Result(Frame):
    """What a statement has given. Iterating gives each row as a dict.

    `commit` is that of a statement which writes or defines, and `None` for a query.
    """

    def __init__(self, rows: _native.Rows | None, commit: Commit | None = None) -> None:
        self._native = rows
        self.commit = commit

    @property
    def columns(self) -> dict[str, str]:
        """Each column's name and SQL type."""
        return dict(self._rows().columns())

    def scalar(self) -> Any:
        """The value of a result that has one row and one column."""
        match self._rows().first(2):
            case [row] if len(row) == 1:
                return next(iter(row.values()))
        raise UsageError(f"the result is no single value: it has {len(self)} rows of {len(self.columns)} columns")

    def __iter__(self) -> Iterator[Row]:
        return each(self._rows())

    def __repr__(self) -> str:
        return repr(self.commit) if self._native is None else super().__repr__()

    def _repr_html_(self) -> str:
        return _display.preformatted(repr(self)) if self._native is None else super()._repr_html_()

    def _rows(self) -> _native.Rows:
        if self._native is None:
            raise UsageError("the statement gives no rows: its `commit` says what it wrote, and RETURNING gives them")
        return self._native

    def _title(self) -> str:
        return "result"


class Changes(Frame):
    """What the commit with the number `commit` did to a table, a view or a stream.

    Iterating gives each row with its diff: how many copies came, or went if it is negative. A table's retractions come
    first. As a frame, a table's changes have a last column `__diff`.
    """

    def __init__(self, commit: int, rows: _native.Rows) -> None:
        self.commit = commit
        self._native = rows

    @property
    def added(self) -> list[Row]:
        """The rows that came, each as often as it did."""
        return [row for row, diff in self for _ in range(diff)]

    @property
    def removed(self) -> list[Row]:
        """The rows that went."""
        return [row for row, diff in self for _ in range(-diff)]

    def __iter__(self) -> Iterator[tuple[Row, int]]:
        return each(self._native)

    def _rows(self) -> _native.Rows:
        return self._native

    def _title(self) -> str:
        return f"commit {self.commit}"
