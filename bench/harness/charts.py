"""A labelled scatter chart. Its SVG is written here, so the same figures give the same file."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 560, 270
LEFT, RIGHT, TOP, BOTTOM = 62, 540, 16, 222
OURS, OTHERS, GRID, INK = "#0b6bcb", "#666666", "#e3e3e3", "#222222"


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    is_ours: bool


@dataclass(frozen=True)
class Scatter:
    """x runs from 0, and y over whole steps of 0.05."""

    x_title: str
    y_title: str
    points: Sequence[Point]

    def svg(self) -> str:
        x_step = 10 * math.ceil(max(point.x for point in self.points) / 70)
        xs = range(0, math.ceil(1.2 * max(p.x for p in self.points)) + x_step, x_step)
        steps = [20 * point.y for point in self.points]
        ys = [step / 20 for step in range(math.floor(min(steps)), math.floor(max(steps)) + 2)]

        def across(x: float) -> float:
            return round(LEFT + (RIGHT - LEFT) * x / xs[-1], 1)

        def down(y: float) -> float:
            return round(BOTTOM - (BOTTOM - TOP) * (y - ys[0]) / (ys[-1] - ys[0]), 1)

        shapes = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
        for x in xs:
            shapes.append(f'<path d="M{across(x)} {TOP}V{BOTTOM}" stroke="{GRID}"/>')
            shapes.append(_text(str(x), across(x), BOTTOM + 17))
        for y in ys:
            shapes.append(f'<path d="M{LEFT} {down(y)}H{RIGHT}" stroke="{GRID}"/>')
            shapes.append(_text(f"{y:.2f}", LEFT - 6, down(y) + 4, "end"))
        for point in self.points:
            x, y, colour = across(point.x), down(point.y), OURS if point.is_ours else OTHERS
            shapes.append(f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>')
            shapes.append(_text(point.name, x + 9, y + 4, "start", colour))
        shapes.append(_text(self.x_title, (LEFT + RIGHT) / 2, HEIGHT - 10))
        shapes.append(
            f'<g transform="rotate(-90)">{_text(self.y_title, -(TOP + BOTTOM) / 2, 16)}</g>'
        )
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
            'font-family="sans-serif" font-size="13">'
        )
        return "\n".join([opening, *shapes, "</svg>\n"])


def _text(text: str, x: float, y: float, anchor: str = "middle", colour: str = INK) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{html.escape(text)}</text>'
