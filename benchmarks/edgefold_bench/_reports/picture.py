"""A few marks on a page, saved as SVG or, through Matplotlib, as PNG."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

_FONT_SIZE, _RADIUS, _OPACITY = 12, 3, 0.7


class Text(NamedTuple):
    x: int
    y: int
    text: str
    anchor: str  # "start", "middle" or "end"


class Dot(NamedTuple):
    x: int
    y: int
    colour: str


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    colour: str


@dataclass
class Picture:
    """Coordinates are pixels from the top left."""

    width: int
    height: int
    marks: list[Text | Dot | Box] = field(default_factory=list)

    def save(self, path: Path) -> None:
        (self._save_png if path.name.lower().endswith(".png") else self._save_svg)(path)

    def _save_svg(self, path: Path) -> None:
        svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        size = f"{self.width} {self.height}"
        svg.attrib |= {"viewBox": f"0 0 {size}", "width": str(self.width)}
        svg.attrib |= {"font-family": "sans-serif", "font-size": str(_FONT_SIZE)}

        def add(tag: str, **attributes: object) -> ElementTree.Element:
            named = {k.replace("_", "-"): str(x) for k, x in attributes.items()}
            return ElementTree.SubElement(svg, tag, named)

        for mark in [Box(0, 0, self.width, self.height, "#fff"), *self.marks]:
            match mark:
                case Text(x, y, text, anchor):
                    add("text", x=x, y=y, text_anchor=anchor).text = text
                case Dot(x, y, colour):
                    add("circle", cx=x, cy=y, r=_RADIUS, fill=colour, opacity=_OPACITY)
                case Box(x, y, width, height, colour):
                    add("rect", x=x, y=y, width=width, height=height, fill=colour)
        ElementTree.ElementTree(svg).write(path, encoding="utf-8")

    def _save_png(self, path: Path) -> None:
        from matplotlib.figure import Figure
        from matplotlib.patches import Circle, Rectangle

        # At 72 pixels to the inch, a point is a pixel. The file has twice as many.
        figure = Figure(figsize=(self.width / 72, self.height / 72), dpi=144)
        page = figure.add_axes(
            (0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0)
        )
        page.set_axis_off()
        sides = {"start": "left", "middle": "center", "end": "right"}
        # Matplotlib's font is wide, and it would read a name with $ signs as a formula.
        style = {"size": _FONT_SIZE - 1, "parse_math": False, "usetex": False}
        for mark in self.marks:
            match mark:
                case Text(x, y, text, anchor):
                    page.text(x, y, text, style, ha=sides[anchor])
                case Dot(x, y, colour):
                    page.add_patch(Circle((x, y), _RADIUS, fc=colour, alpha=_OPACITY))
                case Box(x, y, width, height, colour):
                    page.add_patch(Rectangle((x, y), width, height, fc=colour))
        figure.savefig(path, format="png", dpi="figure")
