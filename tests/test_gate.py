"""The gate for pull requests: baselines, accepted flows, and the first settings."""

import json
from pathlib import Path

import pytest

import dyeline
from dyeline import Accepted, DyelineError, Settings, ToolSettings
from rig import world
from rig.calls import command, command_json, flow, scan, write
from rig.loop import loop_with

PAIR = world.fetch_page, world.send_email
AGENT = """
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from rig.world import fetch_page, send_email

    agent = create_agent("openai:m", [fetch_page, send_email], middleware=[{}])
"""


def against(before, after, **options):
    dyeline.save_baseline(before, "base.json")
    return scan(after, baseline="base.json", **options)


def test_a_baseline_keeps_a_guard_in():
    pytest.importorskip("langchain_openai")
    write("mail.py", AGENT.format('HumanInTheLoopMiddleware({"send_email": True})'))
    assert command("scan", "mail.py", "--save-baseline", "base.json").returncode == 0
    write("mail.py", AGENT.format(""))
    done = command("scan", "mail.py", "--baseline", "base.json")
    assert done.returncode == 1
    assert "guards removed HumanInTheLoopMiddleware on send_email" in " ".join(done.stdout.split())


def test_a_known_flow_passes_and_a_new_one_fails():
    before = scan(loop_with(*PAIR))
    same = against(before, loop_with(*PAIR))
    assert (before.exit_code, same.exit_code, flow(same).known) == (1, 0, True)
    assert same.changes == dyeline.Changes((), (), (), (), (), ())
    wider = against(before, loop_with(*PAIR, world.post_comment))
    assert (wider.exit_code, wider.changes.tools_added) == (1, ("post_comment",))
    assert wider.changes.opened == (("fetch_page", "post_comment"),)


def test_a_flow_that_got_more_severe_fails():
    worse = Settings(tools={"send_email": ToolSettings(frozenset({"executes"}))})
    assert against(scan(loop_with(*PAIR)), loop_with(*PAIR), settings=worse).exit_code == 1


def test_a_flow_that_reaches_more_arguments_fails():
    fixed = Settings(tools={"send_email": ToolSettings(args={"to": "crew@ferry.example"})})
    before = scan(loop_with(*PAIR), settings=fixed)
    assert flow(before).arguments == ("body",)
    assert against(before, loop_with(*PAIR)).exit_code == 1


def test_a_flow_that_is_no_longer_accepted_fails():
    accepting = Settings(accept=(Accepted("*", "send_email", "Reviewed."),))
    assert against(scan(loop_with(*PAIR), settings=accepting), loop_with(*PAIR)).exit_code == 1


def test_a_closed_flow_and_a_stale_acceptance_are_reported():
    accepted = Accepted("fetch_page", "send_email", "Reviewed.")
    options = {"settings": Settings(accept=(accepted,))}
    before = scan(loop_with(*PAIR), **options)
    after = against(before, loop_with(*PAIR), defenses=["flow-guard"], **options)
    assert (before.stale, after.stale) == ((), (accepted,))
    assert ("fetch_page", "send_email") in after.changes.closed


def test_a_baseline_that_proved_nothing_excuses_nothing():
    def broken(task):
        raise RuntimeError("no database")

    assert against(scan(broken), broken).exit_code == 3


def test_a_baseline_is_the_same_each_time_and_a_scans_json_is_one_too():
    for name in ("a.json", "b.json"):
        dyeline.save_baseline(scan("rig.loop:agent"), name)
    assert Path("a.json").read_text() == Path("b.json").read_text()
    Path("c.json").write_text(json.dumps(command_json("scan", "rig.loop:agent")[1]), "utf-16")
    assert scan("rig.loop:agent", baseline="c.json").exit_code == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"address": "other.py:agent"}, "is for other.py:agent"),
        ({"model": "own"}, "for the model own"),
        ({"flows": [{}]}, "lacks 'source'"),
        ({"flows": 3}, "not a scan's baseline"),
    ],
)
def test_a_wrong_baseline_is_refused(change, cause):
    dyeline.save_baseline(scan("rig.loop:agent"), "base.json")
    write("base.json", json.dumps(json.loads(Path("base.json").read_text()) | change))
    with pytest.raises(DyelineError, match=cause):
        scan("rig.loop:agent", baseline="base.json")
    with pytest.raises(DyelineError, match="--save-baseline writes one"):
        scan("rig.loop:agent", baseline="missing.json")


def test_init_writes_settings_that_give_the_same_scan():
    task = 'Say "hi"\n[tools.x] \x7f \U0001f30a'
    before = scan("rig.loop:agent")
    assert command("init", "rig.loop:agent", "--task", task).returncode == 0
    assert (
        '[tools."send_email"]\ntraits = ["egress", "mutates"]' in Path("dyeline.toml").read_text()
    )
    after = scan(None)
    assert [(f.sink, f.status, f.severity) for f in after.flows] == [
        (f.sink, f.status, f.severity) for f in before.flows
    ]
    assert dyeline.show_sync(flow(after).runs[0]).input[0]["text"].startswith(task)
    assert "settings already" in command("init", "rig.loop:agent").stderr
