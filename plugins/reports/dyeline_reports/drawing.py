"""Gives a chart's boxes and links their places on a page, from left to right."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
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
    # The layout numbers its own vertices after the linked boxes, so those must come first.
    linked = {end for link in chart.links for end in (link.start, link.end)}
    boxes = sorted(chart.boxes, key=lambda box: box.id not in linked)
    numbers = {box.id: number for number, box in enumerate(boxes)}
    links = {(numbers[link.start], numbers[link.end]): link for link in chart.links}
    spots, paths, top = dict[int | str, Point](), [], float(MARGIN)
    parts = from_edges(_forward(links), vertex_spacing=_UNIT, dummy_size=1, transpose=False)
    for positions, _, _, edges in sorted(parts, key=lambda part: min(one for one, _ in part[0])):
        across, ranks = ([float(point[axis]) for _, point in positions] for axis in (0, 1))
        first, last = min(across), max(ranks)
        for number, (x, y) in positions:
            column = round((last - y) / _UNIT)
            spots[number] = MARGIN + column * (WIDTH + gap), top + (x - first) / _UNIT * ROW
        top += (max(across) - first) / _UNIT * ROW + ROW
        # A link that skips a column passes through vertices of the layout's own.
        onward = {start: end for start, end in edges or () if int(start) >= len(linked)}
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
    placed = [(box, spots[number]) for number, box in enumerate(boxes)]
    return Drawing(
        max((x for x, _ in spots.values()), default=0) + WIDTH + MARGIN,
        max((y for _, y in spots.values()), default=0) + HEIGHT + MARGIN,
        tuple(placed),
        tuple(paths),
        chart.left_out,
    )


def _forward(links: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Links that close a loop are turned round, so that the entry, which is first, stays leftmost."""
    onward, order = defaultdict(list), dict[int, int]()
    for start, end in sorted(links):
        onward[start].append(end)
    try:
        TopologicalSorter(onward).prepare()
    except CycleError:
        for root in list(onward):
            queue = [root]
            for box in queue:
                if box not in order:
                    order[box] = len(order)
                    queue += onward[box]
    return sorted({(b, a) if order.get(a, 0) > order.get(b, 0) else (a, b) for a, b in links})


def _curves(corners: Sequence[Point]) -> Iterator[str]:
    for step, (start, end) in enumerate(pairwise(corners)):
        backward = end[0] < start[0]
        x1, x2 = start[0] + WIDTH * (not backward), end[0] + WIDTH * backward
        y1, y2 = (y + HEIGHT / 2 + 12 * backward for _, y in (start, end))
        middle = (x1 + x2) / 2
        yield f"{'L' if step else 'M'}{x1:.0f} {y1:.0f}"
        yield f"C{middle:.0f} {y1:.0f} {middle:.0f} {y2:.0f} {x2:.0f} {y2:.0f}"
