import random
from itertools import combinations

from dyeline_reports.charts import Box, Chart, Link
from dyeline_reports.drawing import HEIGHT, WIDTH, draw


def test_any_graph_is_drawn_whole_with_no_box_on_another():
    for seed in range(200):
        chance = random.Random(seed)
        names = [str(number) for number in range(chance.randint(2, 14))]
        pairs = {tuple(chance.sample(names, 2)) for _ in range(chance.randint(0, 25))}
        boxes = tuple(Box(name, (name,), "") for name in names)
        drawing = draw(Chart(boxes, tuple(Link(*pair) for pair in sorted(pairs))), gap=50)
        assert {(link.start, link.end) for link, _ in drawing.paths} == pairs
        for (_, (x1, y1)), (_, (x2, y2)) in combinations(drawing.boxes, 2):
            assert abs(x1 - x2) >= WIDTH or abs(y1 - y2) >= HEIGHT, seed
