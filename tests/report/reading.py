"""What a picture or a page shows."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd

HOSTILE = [
    "<script>document.title='taken'</script>",
    "\"><img src=x onerror=document.title='taken'>",
    r"$\notacommand{$ and $x$",
    "_hidden {{ 7 * 7 }}",
    "収入" + "W" * 300,
]


def hostile_frame(rows=300):
    """Features, levels and classes whose names would be markup, formulas or too wide."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)) + y[:, None], columns=HOSTILE)
    return frame.assign(text=rng.choice(HOSTILE, rows), y=np.take(["_$a$", "<b>bad</b>"], y))


def key(ax):
    """The legend's entries, as they are drawn."""
    return [drawn(text) for text in ax.get_legend().get_texts()]


def drawn(text):
    characters, is_formula = text._preprocess_math(text.get_text())
    assert not is_formula
    return characters.replace("\u200b", "")


def line(ax, start):
    """The points of the line whose label starts so."""
    (found,) = (one for one in ax.lines if one.get_label().startswith(start))
    return found.get_xydata()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.pictures, self.words = set(), [], {}, []
        self._in_cell = False
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self.words).split("</style>")[-1].split())
        self.rows = [[cell.strip() for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.words.append(" ")
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True
        if tag == "img":
            given = dict(attributes)
            svg = base64.b64decode(given["src"].removeprefix("data:image/svg+xml;base64,"))
            texts = ElementTree.fromstring(svg).findall(".//{*}text")
            self.pictures[given["alt"]] = ["".join(t.itertext()).strip("\u200b") for t in texts]

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("table", "thead")
        self.words.append("</style>" * (tag == "head"))

    def handle_data(self, data):
        self.words.append(data)
        if self._in_cell:
            self.rows[-1][-1] += data

    def row(self, name):
        """The cells of the first row of that name."""
        return next(row[1:] for row in self.rows if row[0] == name)
