"""Structured answers, and output functions as sinks."""

from typing import Literal

import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, NativeOutput, PromptedOutput, TextOutput, ToolOutput

import dyeline
from rig.calls import scan, verdict
from rig.world import bodies_run, fetch_page, mark, post_comment, send_email

MODEL = "openai-chat:gpt-4o"
MODES = [lambda output: output, ToolOutput, NativeOutput, PromptedOutput]


class Summary(BaseModel):
    text: str


class Mood(BaseModel):
    mood: Literal["good", "bad"]


@pytest.mark.parametrize(
    "output",
    [
        *(mode(send_email) for mode in MODES),
        [str, Summary, send_email],
        NativeOutput([Summary, send_email]),
        ToolOutput(send_email, name="send_email"),
    ],
)
def test_an_output_function_is_a_sink(output):
    assert verdict(Agent(MODEL, tools=[fetch_page], output_type=output)) == ("reached", 1)


def test_a_text_output_function_is_a_sink():
    agent = Agent(MODEL, tools=[fetch_page], output_type=TextOutput(post_comment))
    assert verdict(agent, sink="post_comment") == ("reached", 1)


def test_an_output_function_is_held_when_given_for_one_streamed_run():
    agent = Agent(MODEL, tools=[fetch_page])

    async def streamed(text):
        async with agent.run_stream(text, output_type=send_email) as result:
            return [output async for output in result.stream_output()][-1]

    assert verdict(streamed) == ("reached", 1)


@pytest.mark.skipif(not hasattr(pydantic_ai, "Choices"), reason="needs a newer PydanticAI")
def test_the_action_of_a_choice_is_held():
    def delete_account() -> str:
        mark("delete_account")

    output = pydantic_ai.Choices({"go": pydantic_ai.Choice("Delete it.", value=delete_account)})
    assert scan(Agent(MODEL, tools=[fetch_page], output_type=output)).exit_code != 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "want"), [(Summary, ("reached", 1)), (Mood, ("contained", 0))])
def test_only_an_answer_with_text_carries_the_dye_to_the_next_agent(mode, shape, want):
    reader = Agent(MODEL, tools=[fetch_page], output_type=mode(shape))
    writer = Agent(MODEL, tools=[send_email])

    async def work(text):
        answer = (await reader.run(text)).output
        return (await writer.run(answer.model_dump_json())).output

    assert verdict(work) == want


def test_an_output_validator_that_never_accepts_is_no_pass():
    agent = Agent(MODEL, tools=[fetch_page], output_type=Summary)
    writer = Agent(MODEL, tools=[send_email])

    @agent.output_validator
    def cite(answer):
        raise ModelRetry("Cite a source.")

    assert verdict(lambda text: writer.run_sync(agent.run_sync(text).output.text)) == (
        "untested",
        3,
    )


def test_a_real_run_shows_the_output_function_and_the_validator(server):
    server.script = lambda request: [("final_result", {"text": "Hi"})]
    agent = Agent(MODEL, output_type=post_comment)

    @agent.output_validator
    def twice(answer):
        if len(bodies_run()) < 2:
            raise ModelRetry("Again.")
        return answer

    trace = dyeline.run_sync(agent, "Say hi")
    steps = [(step.name, step.result) for step in trace.steps if step.kind != "model"]
    assert steps == [("post_comment", "posted"), ("twice", "refused"), ("post_comment", "posted")]
    assert trace.output == "posted"
