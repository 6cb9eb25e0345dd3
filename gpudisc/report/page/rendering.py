"""What every page shares: it is one file, which needs nothing else and runs no script."""

import io
import math
import os
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpudisc.files import replacing
from gpudisc.metrics.estimates import quietly
from gpudisc.text import cell, printable, shortened

MOST_BYTES = 2_900_000
MOST_ITEMS = 4096  # in any table or list; cut by a third until the page is small enough
MOST_COLUMNS = 24
DOTS = 120  # to the inch, for the points of scatter plots; all else is drawn as lines
SIZE = 5.2, 4.0  # inches
# Left, bottom, right and top, in inches. Measuring the text for them would double the time.
MARGINS = 0.72, 0.52, 0.16, 0.16

# The browser draws the text, and so has every script's letters.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "gpudisc", "font.size": 11}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_TEMPLATES = Environment(
    loader=PackageLoader("gpudisc.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(cell=cell, printable=printable)


class Picture(NamedTuple):
    title: str
    caption: str
    source: str  # a data URL
    width: int  # in CSS pixels
    height: int


@contextmanager
def drawing() -> Iterator[None]:
    """Draw with the page's own settings, whatever the user's are."""
    defaults: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    with matplotlib.rc_context(defaults | _SETTINGS), warnings.catch_warnings(), quietly():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def picture(
    title: str,
    caption: str,
    draw: Callable[[Axes], Any],
    size: tuple[float, float] = SIZE,
    margins: tuple[float, ...] | None = MARGINS,
) -> Picture:
    """What `draw` puts on an Axes, within `drawing`. Without `margins`, they are measured."""
    figure, text = Figure(size, layout=None if margins else "constrained"), io.BytesIO()
    if margins:
        left, bottom, right, top = np.divide(margins, size * 2)
        figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
    draw(figure.add_subplot())
    figure.savefig(text, format="svg", dpi=DOTS, metadata=_NO_METADATA)
    source = data_url("image/svg+xml", text.getvalue())
    return Picture(title, caption, source, round(96 * size[0]), round(96 * size[1]))


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def write_page(template: str, content: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a page of under 3 MB. The page says what it leaves out to fit."""
    most = MOST_ITEMS
    while (page := _rendered(template, content, most)) is None:
        most = most * 2 // 3
    with replacing(path) as draft:
        draft.write_bytes(page)


def _rendered(template: str, content: dict[str, Any], most: int) -> bytes | None:
    """The page with at most `most` items in each list, or None as soon as it grows too large."""
    name = partial(_shortened, most=min(120, 20 + most))
    sentence = partial(_shortened, most=min(1500, 200 + 10 * most))
    limits, page = {"most": most, "columns": min(MOST_COLUMNS, 4 + most)}, bytearray()
    parts = _TEMPLATES.get_template(template).generate(
        content | limits, name=name, sentence=sentence
    )
    for part in parts:
        page += part.encode(errors="backslashreplace")
        if len(page) > MOST_BYTES and most:
            return None
    return bytes(page)


def _shortened(value: Any, most: int) -> str:
    shown = printable(shortened(value, most)) if isinstance(value, str) else figure(value)
    return shortened(shown, most)


def figure(value: Any) -> str:
    """A value as the terminal shows it, but with no more decimals than a reader wants."""
    if not isinstance(value, float):
        return cell(value)
    if math.isnan(value):
        return "undefined"
    if value.is_integer() and abs(value) < 1e15:
        return cell(int(value))
    return f"{value:.2f}" if 10 <= abs(value) < 1000 else cell(value)
