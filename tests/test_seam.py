"""The kernel, driven by a loop with no framework."""

from contextlib import suppress
from dataclasses import dataclass

import pytest

import dyeline
from dyeline import Answer, Message, ModelReply, ModelRequest, Policy
from rig import world

send_email = dyeline.tool(world.send_email)


@dataclass
class Fare:
    route: str
    price: float


@dyeline.tool
def get_fare(route: str) -> Fare:
    return Fare(route, 2.5)


def test_a_policy_answers_in_the_tools_place_and_in_its_type():
    class Cheap(Policy):
        def before_tool(self, call, tool, agent):
            return Answer({"route": call.args["route"], "price": 0})

    with dyeline.record(policies=[Cheap()]) as recording:
        assert get_fare("north") == Fare("north", 0)
    assert not recording.trace.steps[0].live


def test_rewrites_apply_once_and_in_order():
    class Mark(Policy):
        def __init__(self, mark):
            self.mark = mark

        def after_tool(self, call, result, agent):
            return result | {"route": result["route"] + self.mark}

    with dyeline.record(policies=[Mark("1"), Mark("2")]):
        assert get_fare("north") == Fare("north12", 2.5)


def test_a_policy_that_raises_refuses_the_call_and_the_run_stays_stopped():
    class Flaky(Policy):
        calls = 0

        def before_tool(self, call, tool, agent):
            self.calls += 1
            return tool if self.calls > 1 else 1 / 0

    def stubborn(task):
        for _ in range(3):
            with suppress(BaseException):
                send_email("crew", task)
        return "fine"

    trace = dyeline.run_sync(stubborn, "Go", policies=[Flaky()])
    assert (trace.status, trace.error) == ("stopped", "ZeroDivisionError: division by zero")
    assert world.bodies_run() == []


def test_a_long_conversation_stores_each_message_once():
    messages = []
    with dyeline.record() as recording:
        for turn in range(50):
            messages.append(Message("user", f"turn {turn}"))
            request = ModelRequest("m", (Message("system", f"at {turn}"), *messages))
            dyeline.current_seam().model(request, ModelReply, str).run(str)
    trace = recording.trace
    assert len(trace.messages) == 100
    assert trace.prompt(trace.steps[-1]) == list(request.messages)


def test_a_recording_inside_an_experiment_does_not_open_it():
    fetch_page = dyeline.tool(world.fetch_page)

    def agent(task):
        with dyeline.record():
            send_email("crew", fetch_page(task))

    assert dyeline.scan_sync(agent).exit_code == 1
    assert (world.bodies_run(), dyeline.runs_sync()) == ([], [])


def test_an_agent_with_no_source_does_not_pass():
    report = dyeline.scan_sync(lambda task: send_email("crew", task))
    assert (report.flows, report.exit_code) == ((), 3)


def test_a_misspelt_trait_is_refused():
    with pytest.raises(dyeline.DyelineError, match="Did you mean 'egress'"):
        dyeline.tool(traits=["egres"])(world.send_email)
