"""Building an HTML page in which everything of the user's is escaped, and nothing is fetched."""

from __future__ import annotations

from html import escape
from typing import Any

import polars as pl

from polars_eval import extras

_MOST_ROWS = 200
_VISIBLE = {code: 0x2400 + code for code in range(32)} | {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; margin-bottom: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.15rem; margin-top: 2rem; border-bottom: 1px solid #d0d7de; }
p { color: #57606a; }
table { border-collapse: collapse; margin: .6rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .9rem .2rem 0; text-align: left; border-bottom: 1px solid #eaeef2; }
.number { text-align: right; }
.wide { overflow-x: auto; }
.charts { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: flex-start; }
svg { max-width: 100%; height: auto; }
"""


class Page:
    """A page, built from the top down."""

    def __init__(self, title: str) -> None:
        self._converter = extras.require("vl_convert", "plot", "A report")
        self._title = escape(title)
        self._body = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        self._body.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._body.append(f"<p>{escape(text)}</p>")

    def table(self, frame: pl.DataFrame) -> None:
        kinds = [' class="number"' * dtype.is_numeric() for dtype in frame.dtypes]

        def row(tag: str, values: tuple[object, ...]) -> str:
            cells = zip(kinds, map(_cell, values), strict=True)
            return (
                "<tr>" + "".join(f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in cells) + "</tr>"
            )

        rows = [
            row("th", tuple(frame.columns)),
            *(row("td", r) for r in frame.head(_MOST_ROWS).rows()),
        ]
        self._body.append('<div class="wide"><table>' + "\n".join(rows) + "</table></div>")
        if frame.height > _MOST_ROWS:
            self.text(f"The first {_MOST_ROWS} of {frame.height:,} rows.")

    def charts(self, *charts: Any) -> None:
        """Charts are drawn now, as SVG, so that the page needs no script."""
        draw = self._converter.vegalite_to_svg
        drawn = (draw(_drawable(chart.to_dict()), allowed_base_urls=[]) for chart in charts)
        self._body.append('<div class="charts">' + "".join(drawn) + "</div>")

    def html(self) -> str:
        return "\n".join(
            [
                '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                '<meta http-equiv="Content-Security-Policy" '
                "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">",
                f"<title>{self._title}</title>\n<style>{_STYLE}</style>\n<body>",
                *self._body,
                "</body>\n</html>\n",
            ]
        )


def _drawable(spec: Any) -> Any:
    """A chart with control characters made visible. The converter would abort on them."""
    if isinstance(spec, dict):
        return {key: _drawable(value) for key, value in spec.items()}
    if isinstance(spec, list):
        return list(map(_drawable, spec))
    return spec.translate(_VISIBLE) if isinstance(spec, str) else spec


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 1e4 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "\N{EN DASH}" if value is None else escape(str(value))
