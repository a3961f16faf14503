"""Plots that display in a notebook or are saved as one self-contained file."""

import dataclasses
import html
import pathlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from sklearn.utils import check_array

from . import _native
from ._inputs import Array, Data, Path
from ._model import issue_warnings

ColumnValues: TypeAlias = Array | list[str | None]


class Figure:
    """An interactive HTML page. A notebook displays it without a server or network access."""

    def __init__(self, page: bytes, png: Callable[[], bytes] | None = None) -> None:
        self._page, self._png = page, png

    def html(self) -> str:
        """Return the page as an HTML document."""
        return self._page.decode()

    def save(self, path: Path) -> None:
        """Write the page to an `.html` file, or a scatter plot to a `.png` file."""
        match pathlib.Path(path).suffix.lower():
            case ".html":
                _native.write_file(path, self._page)
            case ".png" if self._png:
                _native.write_file(path, self._png())
            case _:
                raise ValueError(f"{path} must end with .html{' or .png' if self._png else ''}")

    def _repr_html_(self) -> str:
        # The iframe isolates the page's scripts and styles from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html())}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 640px; border: 0"></iframe>'
        )


@dataclasses.dataclass
class _PlotArgs:
    title: str
    axes: Sequence[str]
    color: str | None
    tooltip: Sequence[str]
    label: str | None
    images: tuple[Array, str] | None
    residual_variance: Sequence[float] = ()


def plot(
    data: Data,
    color: Data = None,
    *,
    axes: Sequence[str | int] = (),
    label: Data = None,
    tooltip: Data = None,
    images: Data = None,
    title: str = "",
) -> Figure:
    """Draw a scatter plot in 1, 2 or 3 dimensions. It contains only the axes and the columns given here.

    Parameters
    ----------
    data : {array-like, table} of shape (n_samples, n_columns)
        The coordinates. A table may have other columns too.
    color : str or array-like of shape (n_samples,), default=None
        The name of a table's column, or a number or label for each row.
    axes : sequence of str or int, default=()
        Column names of a table, or column indices of an array. By default, up to three of a table's
        `dim_0`, `dim_1`, ... or of an array's first columns.
    label : str or array-like of shape (n_samples,), default=None
        The name of a table's column, or a name for each row, which is drawn beside its point.
    tooltip : str, sequence of str, dict or data frame, default=None
        Extra columns that the page contains: names or globs of columns of `data`, or a mapping from
        names to values of shape (n_samples,). Values need `data` to be numeric, as an array `color` does.
    images : array-like of shape (n_samples, height, width[, 3]) or (n_samples, n_pixels), default=None
        The image that each row's tooltip shows. Flat rows are square images.
    title : str, default=""
        The heading.

    Returns
    -------
    Figure
    """
    patterns = _as_patterns(tooltip)
    has_names = isinstance(color, str | None) and isinstance(label, str | None) and patterns is not None
    if hasattr(data, "__arrow_c_stream__") and has_names:
        args = _PlotArgs(title, list(map(str, axes)), color, patterns or [], label, _convert_images(images))
        return _render_figure(_native.ArrowTable(data), args)
    return plot_array(data, color, axes=axes, label=label, tooltip=tooltip, images=images, title=title)


def plot_array(
    coordinates: Data,
    color: Data,
    *,
    axes: Sequence[str | int] = (),
    label: Data = None,
    tooltip: Data = None,
    images: Data = None,
    title: str = "",
    residual_variance: Sequence[float] = (),
) -> Figure:
    """Draw `coordinates`, of shape (n_samples, n_components)."""
    matrix = check_array(coordinates, dtype=[np.float64, np.float32], ensure_all_finite=False)
    names = _get_column_names(coordinates) or [f"dim_{axis}" for axis in range(matrix.shape[1])]
    columns: dict[str, ColumnValues] = dict(zip(names, matrix.T, strict=True))
    color_name = _add_column(columns, color, len(matrix), "color")
    label_name = _add_column(columns, label, len(matrix), "label")
    patterns = _as_patterns(tooltip)
    if patterns is None:
        tooltip_columns = convert_tooltip(tooltip, len(matrix), reserved_names=columns)
        columns, patterns = columns | tooltip_columns, list(tooltip_columns)
    axis_names = [names[int(axis)] if axis in range(len(names)) else str(axis) for axis in axes] or names[:3]
    args = _PlotArgs(title, axis_names, color_name, patterns, label_name, _convert_images(images), residual_variance)
    return _render_figure(_native.ArrowTable.from_columns(list(columns.items())), args)


def _add_column(columns: dict[str, ColumnValues], values: Data, row_count: int, argument_name: str) -> str | None:
    """Return the name of the column for `values`, which is added to `columns` unless it is a name."""
    if isinstance(values, str | None):
        return values
    name = f"{argument_name} (argument)" if argument_name in columns else argument_name
    columns[name] = convert_column(values, row_count, argument_name)
    return name


def _convert_images(images: Data) -> tuple[Array, str] | None:
    """Return `images` as a matrix of shape (n_samples, n_values), and the size of one as `WxH` or `auto`."""
    if images is None:
        return None
    array = check_array(images, dtype=np.float32, order="C", allow_nd=True, input_name="images")
    return array.reshape(len(array), -1), "auto" if array.ndim == 2 else f"{array.shape[2]}x{array.shape[1]}"


def _render_figure(table: _native.ArrowTable, args: _PlotArgs) -> Figure:
    page, messages = _native.render_html(table, args)
    issue_warnings(messages)
    return Figure(page, png=partial(_render_png, table, dataclasses.replace(args, images=None), messages))


def _render_png(table: _native.ArrowTable, args: _PlotArgs, issued_messages: list[str]) -> bytes:
    image, messages = _native.render_png(table, args)
    issue_warnings([message for message in messages if message not in issued_messages])
    return image


def _get_column_names(data: Data) -> list[str]:
    """Return the column names of a data frame or Arrow table, or an empty list for an array."""
    return list(map(str, getattr(data, "column_names", getattr(data, "columns", ()))))


def _as_patterns(tooltip: Data) -> list[str] | None:
    """Return `tooltip` as column names or globs, or `None` if it contains values."""
    if tooltip is None or isinstance(tooltip, str):
        return [] if tooltip is None else [tooltip]
    return None if isinstance(tooltip, Mapping) or hasattr(tooltip, "columns") else list(map(str, tooltip))


def convert_tooltip(tooltip: Data, row_count: int, *, reserved_names: Collection[str]) -> dict[str, ColumnValues]:
    """Convert each column of `tooltip`, a mapping or data frame, with `convert_column`."""
    if _as_patterns(tooltip) is not None:
        raise TypeError("tooltip must be a dict or data frame with one value for each row")
    names = tooltip.keys() if hasattr(tooltip, "keys") else _get_column_names(tooltip)
    columns = {str(name): convert_column(tooltip[name], row_count, f"tooltip[{name!r}]") for name in names}
    if duplicates := [name for name in columns if name in reserved_names]:
        raise ValueError(f"the plot already has a column named `{duplicates[0]}`; rename it in tooltip")
    return columns


def convert_column(values: Data, row_count: int, argument_name: str) -> ColumnValues:
    """Convert `values`, of shape (row_count,), to floats, int64 or nullable strings."""
    # NumPy would drop the time zone of a Polars series.
    is_zoned = getattr(getattr(values, "dtype", None), "time_zone", None) is not None
    column = np.asarray(values.to_list() if is_zoned else values)
    if column.shape != (row_count,):
        raise ValueError(f"{argument_name} must have shape ({row_count},), not {column.shape}")
    if column.dtype.kind == "f" and hasattr(values, "to_list") and (np.abs(column) >= 2.0**53).any():
        # NumPy rounds a series of integers to floats if it has nulls.
        cells = values.to_list()
        column = np.array(cells, dtype=object) if any(isinstance(cell, int) for cell in cells) else column
    if column.dtype.kind == "f":
        return column.astype(np.float32 if column.dtype.itemsize <= 4 else np.float64)
    if column.dtype.kind == "M":
        times = np.datetime_as_string(column, unit="auto").tolist()
        return [None if time == "NaT" else time for time in times]
    if column.dtype.kind in "iu" and column.max(initial=0) <= np.iinfo(np.int64).max:
        return column.astype(np.int64)
    null_strings = ("None", "nan", "<NA>", "NaT")
    return [None if not isinstance(cell, str) and str(cell) in null_strings else str(cell) for cell in column]
