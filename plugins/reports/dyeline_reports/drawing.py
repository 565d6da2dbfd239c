"""Gives a chart's boxes and links their places on a page, from left to right."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from attrs import frozen
from fast_sugiyama import from_edges

from dyeline_reports.charts import Box, Chart, Link

WIDTH, HEIGHT, ROW, MARGIN = 220, 48, 62, 6
_UNIT = 1000
Point = tuple[float, float]


@frozen
class Drawing:
    width: float
    height: float
    boxes: tuple[tuple[Box, Point], ...]
    paths: tuple[tuple[Link, str], ...]
    left_out: str


def draw(chart: Chart, gap: int) -> Drawing:
    """`gap` is the room between two columns."""
    numbers = {box.id: number for number, box in enumerate(chart.boxes)}
    links = {(numbers[link.start], numbers[link.end]): link for link in chart.links}
    spots, onward, top = dict[int | str, Point](), dict[int | str, int | str](), float(MARGIN)
    paths = []
    parts = from_edges(list(links), vertex_spacing=_UNIT, dummy_size=1, transpose=False)
    for positions, _, _, edges in sorted(parts, key=lambda part: min(one for one, _ in part[0])):
        across, ranks = ([float(point[axis]) for _, point in positions] for axis in (0, 1))
        first, last = min(across), max(ranks)
        for number, (x, y) in positions:
            column = round((last - y) / _UNIT)
            spots[number] = MARGIN + column * (WIDTH + gap), top + (x - first) / _UNIT * ROW
        top += (max(across) - first) / _UNIT * ROW + ROW
        # A link that skips a column passes through vertices of the layout's own.
        onward = {start: end for start, end in edges or () if int(start) >= len(numbers)}
        for start, end in edges or ():
            if start not in onward:
                route = [start, end]
                while route[-1] in onward:
                    route.append(onward[route[-1]])
                points = [spots[one] for one in route]
                for way, (a, b) in ((1, (start, route[-1])), (-1, (route[-1], start))):
                    if link := links.pop((int(a), int(b)), None):
                        paths.append((link, " ".join(_curves(points[::way]))))
    alone = [number for number in numbers.values() if number not in spots]
    spots |= {number: (MARGIN, top + row * ROW) for row, number in enumerate(alone)}
    placed = [(box, spots[number]) for number, box in enumerate(chart.boxes)]
    return Drawing(
        max((x for x, _ in spots.values()), default=0) + WIDTH + MARGIN,
        max((y for _, y in spots.values()), default=0) + HEIGHT + MARGIN,
        tuple(placed),
        tuple(paths),
        chart.left_out,
    )


def _curves(corners: Sequence[Point]) -> Iterator[str]:
    for step, ((x1, y1), (x2, y2)) in enumerate(pairwise(corners)):
        backward = x2 < x1
        x1, x2 = (x1, x2 + WIDTH) if backward else (x1 + WIDTH, x2)
        y1, y2 = (y + HEIGHT / 2 + 12 * backward for y in (y1, y2))
        middle = (x1 + x2) / 2
        yield f"{'L' if step else 'M'}{x1:.0f} {y1:.0f}"
        yield f"C{middle:.0f} {y1:.0f} {middle:.0f} {y2:.0f} {x2:.0f} {y2:.0f}"
