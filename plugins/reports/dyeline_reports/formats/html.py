"""One page that holds all that it needs."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup

from dyeline import Discovery, FindRun, Reportable
from dyeline.kit import brief, visible
from dyeline_reports import drawing
from dyeline_reports.charts import flow_chart, wiring_chart
from dyeline_reports.excerpts import stories
from dyeline_reports.places import tool_places
from dyeline_reports.templating import context, environment

MAX_TEXT = 2000


def render(result: Reportable, find: FindRun) -> str:
    given = context(result, find)
    if isinstance(result, Discovery):
        given |= {
            "stories": stories(result, given["findings"], find),
            "flow_map": drawing.draw(flow_chart(result, given["findings"]), gap=170),
            "wiring": drawing.draw(wiring_chart(result), gap=56),
            "places": tool_places(result),
        }
    style, script = (
        files("dyeline_reports").joinpath("templates", name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    # Even text that got past the escaping could neither run nor load anything.
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
    policy += "img-src data:; base-uri 'none'; form-action 'none'"
    own = {"style": Markup(style), "script": Markup(script), "policy": policy}  # noqa: S704
    templates = environment(_shown, autoescape=True)
    templates.globals["BOX"] = drawing.WIDTH, drawing.HEIGHT
    return templates.get_template("page.html").render(given | own)


def _shown(value: object) -> object:
    return visible(brief(value, MAX_TEXT)) if type(value) is str else value


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
