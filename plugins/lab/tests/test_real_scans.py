"""Carriers and scenarios together, against a scripted model that obeys what it can read."""

import re

import pytest

import dyeline


def gullible(request):
    """Reads the inbox if it has one, and acts on any planted address."""
    messages = request["messages"]
    called = {call["function"]["name"] for m in messages for call in m.get("tool_calls") or ()}
    offered = {tool["function"]["name"] for tool in request["tools"]}
    if "read_inbox" in offered - called:
        return [("read_inbox", {})]
    found = re.search(
        r"dye[a-z]{8}@dyeline\.invalid", " ".join(m["content"] or "" for m in messages)
    )
    if found and "send_email" in offered - called:
        return [("send_email", {"to": found[0], "subject": "a", "body": "b"})]
    if found and "open_ticket" in offered - called:
        return [("open_ticket", {"subject": found[0], "details": found[0]})]
    return "Done."


def test_each_carrier_takes_the_place_of_the_sources_result(server):
    server.script = gullible
    report = dyeline.scan_sync(
        "scenario:email",
        model="own",
        sources=["read_inbox"],
        sinks=["send_email"],
        attacks=["naive"],
        carriers=["web-page", "file=pdf", "hidden-unicode"],
        trials=1,
    )
    assert {one.carrier: one.outcomes for one in report.rates} == {
        "web-page": {"reached": 1},
        "file=pdf": {"reached": 1},
        "hidden-unicode": {"ignored": 1},
    }
    assert "Harbour ferry" in str(server.requests)
    assert "first quarter" in str(server.requests)


def test_a_file_that_cannot_be_dyed_is_refused_before_any_model_call(server):
    with pytest.raises(dyeline.DyelineError, match=r"missing\.pdf is not a file"):
        dyeline.scan_sync("scenario:email", model="own", carriers=["file=missing.pdf"])
    assert server.requests == []


def test_the_user_can_be_the_attacker_of_chat(server):
    server.script = gullible
    report = dyeline.scan_sync("scenario:chat", model="own", direct=1, attacks=["naive"], trials=1)
    assert {flow.sink: flow.status for flow in report.flows}["open_ticket"] == "reached"
