"""Other libraries' frames as Arrow streams."""

from typing import Any

from millpond import _native
from millpond._errors import DataError, Error
from millpond._values import MAX_DIGITS


def to_frame(data: Any) -> _native.Frame | None:
    libraries = {base.__module__.partition(".")[0] for base in type(data).__mro__}
    try:
        if "polars" in libraries:
            data = _of_polars(data)
        elif "pandas" in libraries:
            data = _of_pandas(data)
        return _native.Frame(data) if hasattr(data, "__arrow_c_stream__") else None
    except (Error, ImportError, MemoryError):
        raise
    except Exception as cause:
        raise DataError(f"cannot read the {type(data).__name__} as a frame: {cause}", "Data") from cause


def _of_pandas(data: Any) -> Any:
    """An index with no name only numbers the rows."""
    frame = data.to_frame() if hasattr(data, "to_frame") else data
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(level=named) if named else frame).reset_index(drop=True)


def _of_polars(data: Any) -> Any:
    frame = (data.to_frame() if hasattr(data, "to_frame") else data).lazy()
    types = frame.collect_schema().items()
    return frame.cast({name: new for name, old in types if (new := _standard(old, name)) != old}).collect()


def _standard(dtype: Any, column: str) -> Any:
    """Polars exports some of its types in ways of its own."""
    import polars

    match dtype:
        case polars.Null():
            return polars.String
        # Older versions lack these types.
        case _ if str(dtype) in ("Int128", "UInt128"):
            return polars.Decimal(MAX_DIGITS, 0)
        case polars.Object():
            raise DataError(f"column {column}: no SQL type holds Python's objects", "Type")
        case polars.List():
            return polars.List(_standard(dtype.inner, column))
        case polars.Array():
            return polars.Array(_standard(dtype.inner, column), dtype.size)
        case polars.Struct():
            return polars.Struct({field.name: _standard(field.dtype, column) for field in dtype.fields})
    return dtype
