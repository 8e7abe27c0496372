"""What all plots share: panels on a figure, axes with units, and the bytes of SVG or PNG.

Names go in legends and on axes, never among the points, so that no two labels can collide.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import ceil
from typing import Any, Literal, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from factdb.report.layout import safe

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
SHAPES = "os^DvPX*"
INK, FAINT = "#222222", "#9a9a9a"
PANEL_INCHES = 5.5
PRIVATE_BANNER = "PRIVATE: this rests on private sources or machines."

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "factdb",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.markerscale": 0.8,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
}
_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("\N{MICRO SIGN}s", 1e-6), ("ns", 1e-9))


class Panel(NamedTuple):
    """One chart. `note` says how to read it, and what could not be drawn."""

    title: str
    draw: Callable[[Axes], None]
    inches: float
    note: str = ""


def blank(title: str, why: str) -> Panel:
    """In place of a chart whose numbers are unknown."""

    def draw(axes: Axes) -> None:
        axes.set_axis_off()
        axes.text(0.5, 0.5, wrapped(why, 60), ha="center", va="center")

    return Panel(title, draw, 1.3)


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(safe(text), width, max_lines=12, placeholder=" ..."))


def short(name: str, most: int = 30) -> str:
    """A user's name as a label. A legend leaves out any that starts with an underscore."""
    name = safe(name)
    name = name if len(name) <= most else f"{name[: most - 9]}...{name[-6:]}"
    return f" {name}" if name.startswith("_") else name


def style(index: int) -> dict[str, Any]:
    shape = SHAPES[(index + index // len(SHAPES)) % len(SHAPES)]
    return {"color": COLOURS[index % len(COLOURS)], "marker": shape, "linestyle": "none"}


def _tick(value: float) -> str:
    return f"{value:,.10g}" if value < 1e6 else f"{value:.3g}"


def scale(
    axes: Axes, side: Literal["x", "y"], span: tuple[float, float], label: str, size: float = 1.0
) -> None:
    """An axis in units of `size`. It is logarithmic unless it starts at zero."""
    axis, (low, high) = getattr(axes, f"{side}axis"), span
    if low > 0:
        axes.set(**{f"{side}scale": "log"})
        steps = (1.0,) if high / low > 60 else (1.0, 2.0, 5.0)
        axis.set_major_locator(LogLocator(subs=steps, numticks=6))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
    axes.set(**{f"{side}lim": span, f"{side}label": label})
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value / size)))


def time_scale(axes: Axes, side: Literal["x", "y"], span: tuple[float, float], what: str) -> None:
    typical = span[1] / 3
    unit, size = next((each for each in _TIME_UNITS if typical >= each[1]), _TIME_UNITS[-1])
    scale(axes, side, span, f"{what} ({unit})", size)


def around(values: Iterable[float], margin: float = 2.0) -> tuple[float, float]:
    """The span of a logarithmic axis that holds some positive values."""
    listed = list(values)
    return min(listed) / margin, max(listed) * margin


def rows_axis(axes: Axes, labels: Sequence[str]) -> None:
    """One band for each label, the first at the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0, linewidth=0)


def _place(panel: Panel, frame: Any, noted: bool, at: str = "outside lower center") -> int:
    """Draws a panel with its title and legend, and gives the number of the legend's rows."""
    if noted and panel.note:
        lines = wrapped(panel.note, 82)
        foot = 0.16 * (lines.count("\n") + 2)
        whole = frame.bbox.height / frame.dpi
        frame, below = frame.subfigures(2, 1, height_ratios=[whole - foot, foot], hspace=0)
        below.text(0.5, 0.55, lines, ha="center", va="center", fontsize=8.5, color="#555555")
    axes = frame.subplots()
    panel.draw(axes)
    frame.suptitle(wrapped(panel.title, 55), fontweight="bold", fontsize=10.5)
    handles, labels = axes.get_legend_handles_labels()
    labelled = dict(zip(labels, handles, strict=True))
    if not labelled:
        return 0
    columns = max(1, min(4, 76 // (max(map(len, labelled)) + 6)))
    frame.legend(labelled.values(), labelled, loc=at, ncols=columns)
    return ceil(len(labelled) / columns)


def _with_fixed_margins(panel: Panel) -> Figure:
    made = Figure((PANEL_INCHES, panel.inches), facecolor="white")
    foot = 0.62 + 0.19 * _place(panel, made, False, "lower center")
    made.subplots_adjust(0.15, foot / panel.inches, 0.94, 1 - 0.35 / panel.inches)
    return made


def figure(rows: Sequence[Sequence[Panel]], caption: str = "", private: bool = False) -> Figure:
    """Panels side by side and row under row. A figure with a caption has their notes too."""
    heights = [max(p.inches + 0.6 * bool(caption and p.note) for p in row) for row in rows]
    width = PANEL_INCHES * max(map(len, rows))
    lines = wrapped(caption, int(width * 12))
    top = [0.2 * (lines.count("\n") + 2)] if caption else []
    made = Figure(
        (width, sum(top + heights) + 0.3 * private), layout="constrained", facecolor="white"
    )
    if private:
        made.suptitle(PRIVATE_BANNER, color=COLOURS[1], fontweight="bold", fontsize=10.5)
    bands = list(made.subfigures(len(top + heights), 1, False, height_ratios=top + heights).flat)
    if caption:
        bands.pop(0).text(0.5, 0.5, lines, ha="center", va="center", fontsize=10)
    for band, row in zip(bands, rows, strict=True):
        frames = band.subfigures(1, len(row)) if row[1:] else [band]
        for panel, frame in zip(row, frames, strict=True):
            _place(panel, frame, bool(caption))
    return made


def rendered(
    rows: Sequence[Sequence[Panel]], form: str, caption: str = "", private: bool = False
) -> bytes:
    return _saved(partial(figure, rows, caption, private), form, private)


def quick_svg(panel: Panel) -> bytes:
    """For a panel whose axes have only numbers on them. Fitting the margins to the labels would
    take three times as long, and a site draws a panel for every machine."""
    return _saved(partial(_with_fixed_margins, panel), "svg", False)


def _saved(make: Callable[[], Figure], form: str, private: bool) -> bytes:
    """The same panels always give the same bytes, whatever a user's matplotlibrc says."""
    data = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        unsigned = {"Date": None, "Creator": None} if form == "svg" else {"Software": None}
        metadata = unsigned | ({"Title": PRIVATE_BANNER} if private else {})
        make().savefig(data, format=form, dpi=130, metadata=metadata)
    return data.getvalue()
