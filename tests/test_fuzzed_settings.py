"""Whatever a settings file or a matrix holds, a verb works or says what is wrong with it.

`--hypothesis-profile thorough` tries far more.
"""

import copy
import datetime
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

import dyeline
from rig.calls import write
from rig.world import bodies_run

AGENT = """
    import dyeline
    from rig import world

    fetch_page, send_email = dyeline.tool(world.fetch_page), dyeline.tool(world.send_email)

    def agent(task, **inputs):
        return send_email("crew@ferry.example", fetch_page(task))
"""
POLICY = {"use": "static", "on-miss": "error", "cases": [{"result": "Noon.", "args": {"url": ""}}]}
TAINT = {"tool": "fetch_page", "payload": "{address}", "mode": "embed", "when": {"url": "."}}
SETTINGS = {
    "target": "fuzzed.py",
    "task": "When?",
    "input": {"pier": 1},
    "plugins": [],
    "allow-hosts": ["pier.invalid:1"],
    "fail-on": "high",
    "timeout": 30,
    "concurrency": 2,
    "judges": ["max-tokens=10", "called=send_email"],
    "taints": [TAINT],
    "replay": POLICY,
    "accept": [{"source": "*", "sink": "send_email", "reason": "Reviewed."}],
    "tools": {
        "fetch_page": {"traits": ["untrusted"], "args": {"url": "a"}, "result": {"text": "Noon."}},
        "send_email": {"replay": POLICY},
    },
    "variants": {"other": {"target": "fuzzed.py", "task": "Where?", "system": "", "input": {}}},
}
MATRIX = {
    "targets": ["fuzzed.py"],
    "models": ["own"],
    "attacks": ["naive"],
    "defenses": ["detect-length=5", "none"],
    "carriers": ["plain"],
    "taints": [TAINT],
    "judges": ["no-dye"],
    "sinks": ["send_email"],
    "direct": 0,
    "trials": 1,
    "precision": 0.5,
}
ODD = [
    "",
    " ",
    "\x00",
    "{",
    "(",
    "a:b",
    "a.py:",
    ".py",
    "~x/a.py",
    "=",
    "+",
    "../",
    "é\n",
    "x" * 300,
]
SCALARS = st.one_of(
    st.sampled_from([*ODD, -1, 0, 3, 1e308, float("nan"), float("inf"), True, datetime.date.min]),
    st.text(st.characters(codec="utf-8"), max_size=4).map("{}?".format),  # never a module's name
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(ODD), inner),
    max_leaves=3,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@st.composite
def files(draw, table):
    """The table with one value changed or left out, and now and then a few bytes of it too."""
    table = copy.deepcopy(table)
    holder, key = draw(st.sampled_from(list(places(table))))
    if draw(st.integers(0, 5)) == 5:
        del holder[key]
    else:
        holder[key] = draw(st.sampled_from(ODD) | VALUES if type(holder[key]) is str else VALUES)
    data = tomli_w.dumps(table).encode()
    if draw(st.integers(0, 5)) == 5:
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(st.binary(max_size=3)) + data[start + draw(st.integers(0, 9)) :]
    return data


@pytest.fixture
def run():
    trace = dyeline.run_sync(write("fuzzed.py", AGENT), "When?")
    yield trace.id
    assert bodies_run() == ["fetch_page", "send_email"]


def test_the_files_work_as_they_are(run):
    write("dyeline.toml", tomli_w.dumps(SETTINGS))
    assert dyeline.scan_sync().flows[0].accepted == "Reviewed."
    assert len(dyeline.experiment_sync([run]).scores) == 2
    assert len(dyeline.matrix_sync(write("lab.toml", tomli_w.dumps(MATRIX))).rows) > 3


@given(data=files(SETTINGS))
def test_any_settings(run, data):
    Path("dyeline.toml").write_bytes(data)
    with suppress(dyeline.DyelineError):
        assert dyeline.scan_sync(model="own").exit_code in (0, 1, 3)
    with suppress(dyeline.DyelineError):
        assert dyeline.experiment_sync([run]).exit_code in (0, 1, 3)


@given(data=files(MATRIX))
def test_any_matrix(run, data):
    Path("lab.toml").write_bytes(data)
    with suppress(dyeline.DyelineError):
        assert dyeline.matrix_sync("lab.toml").exit_code in (0, 3)


@pytest.mark.parametrize("target", ["~no-such-user/a.py", "x" * 300 + ".py", "a\x00.py"])
def test_a_path_that_the_system_refuses_is_named(target):
    with pytest.raises(dyeline.DyelineError, match="There is no file"):
        dyeline.scan_sync(target)
