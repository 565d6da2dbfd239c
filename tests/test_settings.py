"""Settings, as a scan reads them."""

import pytest

import dyeline
from rig.calls import flow, scan, write

AGENT = """
import dyeline

@dyeline.tool
def frob(key: str) -> dict: ...

@dyeline.tool
def zap(text: str): ...

def agent(task):
    zap(frob(task)["notes"][0])
"""
TOOLS = """
target = "own.py"
fail-on = "critical"

[{0}tools.frob]
traits = ["untrusted"]
result = {{ notes = ["Ferry at noon"], day = 2030-01-02 }}

[{0}tools.zap]
traits = ["executes"]
"""


@pytest.fixture(autouse=True)
def own_agent(folder):
    write("own.py", AGENT)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[tool.dyeline]" + TOOLS.format("tool.dyeline.")),
        ("dyeline.toml", "[tool.dyeline]" + TOOLS.format("tool.dyeline.")),
        ("dyeline.toml", TOOLS.format("")),
        (
            "dyeline.toml",
            "\ufeff" + TOOLS.format("").replace("\n", "\r\n").replace("fail-on", "fail_on"),
        ),
    ],
)
def test_traits_samples_and_the_target_come_from_the_nearest_file(name, text, folder, monkeypatch):
    (folder / name).write_bytes(text.encode())
    (folder / "deep").mkdir()
    monkeypatch.chdir("deep")
    report = scan(None)
    assert [(f.source, f.sink, f.kind, f.status) for f in report.flows] == [
        ("frob", "zap", "code_execution", "reached")
    ]
    assert report.fail_on == "critical"


def test_without_a_sample_the_crash_is_untested():
    report = scan("own.py")
    assert (flow(report, "frob", "zap").status, report.exit_code) == ("untested", 3)


def test_an_accepted_flow_is_shown_but_does_not_fail():
    write(
        "dyeline.toml",
        TOOLS.format("") + '[[accept]]\nsource = "*"\nsink = "zap"\nreason = "A sandbox."',
    )
    report = scan(None)
    assert (report.flows[0].status, report.flows[0].accepted, report.passed) == (
        "reached",
        "A sandbox.",
        True,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timout = 3", "Did you mean 'timeout'"),
        ('live = "frob"', "`live` must be a list"),
        ("timeout = -1", "above 0"),
        ("timeout = true", "`timeout` must be a number"),
        ('fail-on = "hihg"', "Did you mean 'high'"),
        ('[tools.frob]\ntraits = ["untrused"]', "Did you mean 'untrusted'"),
        ("[tools.forb]\ntraits = []", "Did you mean 'frob'"),
        ('[[accept]]\nsource = "frob"\nsink = "zap"', "needs a `reason`"),
        ('[[accept]]\nsource = "frob"\nsink = "zapp"\nreason = "x"', "Did you mean 'zap'"),
        ("live = [", "cannot be read"),
    ],
)
def test_a_mistake_is_named(text, message):
    write("dyeline.toml", text)
    with pytest.raises(dyeline.DyelineError, match=message):
        scan("own.py")


def test_two_files_with_settings_are_refused():
    write("dyeline.toml", "timeout = 1")
    write("pyproject.toml", "[tool.dyeline]\ntimeout = 2")
    with pytest.raises(dyeline.DyelineError, match="Keep them in one"):
        scan("own.py")
