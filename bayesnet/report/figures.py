"""What all figures share: their colours, their style, their titles and their files."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesnet.files import PathLike, output_path, write_whole

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#7a8491"  # Okabe and Ito's, which colour-blind readers tell apart
LIGHT_GREY, WIDTH = "#d5d9de", 7.5
PALETTE = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_STYLE: Any = {
    "text.parse_math": False,  # a user's $ is money
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": plt.cycler(color=PALETTE),
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with plt.rc_context(_STYLE), plt.ioff(), warnings.catch_warnings(action="ignore"):
        yield


def titled[T: Figure | Axes](place: T, finding: str, letters: int = 100) -> T:
    text = textwrap.fill(finding.removesuffix("."), letters, max_lines=3, placeholder=" …")
    if isinstance(place, Figure):
        place.suptitle(text, fontsize=10)
    else:
        place.set_title(text)
    return place


def panels_of(count: int, height: float, **shared: bool) -> tuple[Figure, list[Axes]]:
    columns = count if count <= 3 else 2 if count == 4 else 3
    rows = -(-count // columns)
    figure = Figure((WIDTH, 0.5 + height * rows))
    every = figure.subplots(rows, columns, squeeze=False, **shared).ravel()  # type: ignore[call-overload]
    for unused in every[count:]:
        unused.remove()
    return figure, list(every[:count])


def draw_bands(axes: Axes, bands: Any) -> None:
    """From a data frame with a column for each quantile."""
    for low, high, alpha, words in (
        ("min", "max", 0.1, "all runs"),
        ("5%", "95%", 0.22, "90%"),
        ("25%", "75%", 0.4, "50%"),
    ):
        if low in bands:
            axes.fill_between(bands.index, bands[low], bands[high], color=BLUE, alpha=alpha, linewidth=0, label=words)
    axes.plot(bands.index, bands["50%"], color=BLUE, label="median")


@styled()
def _as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()


def as_base_64(figure: Figure) -> str:
    return base64.b64encode(_as_png(figure)).decode()


def save(figure: Figure, path: PathLike) -> Path:
    return write_whole(output_path(path, "a plot", ".png"), _as_png(figure))
