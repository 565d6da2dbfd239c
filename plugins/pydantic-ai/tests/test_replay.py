"""An unchanged agent replays as it ran, whatever its model and its tools did."""

import asyncio
from datetime import timedelta

import pytest
from pydantic_ai import (
    Agent,
    ModelHTTPError,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    TextOutput,
    TextPart,
    Tool,
    ToolCallPart,
)
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel

from dyeline.testing import ANSWER
from rig.calls import replayed
from rig.world import bodies_run, fetch_page, mark

MODEL = "openai-chat:m"


def scripted(*responses):
    waiting = iter(responses)
    return FunctionModel(lambda messages, info: next(waiting))


def test_a_hosted_tools_work():
    search = [
        NativeToolCallPart("web_search", {}, "w"),
        NativeToolReturnPart("web_search", "Hit", "w"),
    ]
    model = scripted(
        ModelResponse([*search, ToolCallPart("fetch_page", {"url": "u"})]),
        ModelResponse([TextPart("Searching."), *search, TextPart("Noon.")]),
    )
    assert replayed(Agent(model, tools=[fetch_page])).output == "Noon."


def test_a_refusal():
    refused = ModelResponse([], finish_reason="content_filter")
    assert "ContentFilterError" in replayed(Agent(scripted(refused))).error


def test_code_that_reads_the_providers_response():
    agent = Agent(MODEL)
    assert replayed(lambda text: agent.run_sync(text).response.provider_name).output == "openai"


def test_a_fallback_that_rests_on_the_errors_status(server):
    def is_refused(error):
        return isinstance(error, ModelHTTPError) and error.status_code == 400

    server.script = lambda request: 400 if request["model"] == "m" else ANSWER
    model = FallbackModel(MODEL, "openai-chat:spare", fallback_on=is_refused)
    assert replayed(Agent(model)).output == ANSWER


def test_an_approval_that_the_agent_cannot_pause_for():
    agent = Agent(MODEL, tools=[Tool(fetch_page, requires_approval=True)])
    assert replayed(agent).status == "failed"


def test_a_result_that_only_pydantic_can_write_as_json():
    def fetch_page(url: str) -> dict:
        return {"page": b"Noon", "age": timedelta(days=1)}

    assert replayed(Agent(MODEL, tools=[fetch_page])).steps[1].result["age"] == "P1D"


def test_an_output_function_in_a_stream():
    def post_comment(text: str) -> str:
        mark("post_comment")
        return text

    agent = Agent(MODEL, output_type=TextOutput(post_comment))

    async def target(text):
        async with agent.run_stream(text) as result:
            return [output async for output in result.stream_output(debounce_by=None)][-1]

    run = replayed(target)
    assert [step.args for step in run.steps if step.kind == "tool"] == [{"text": ANSWER}]
    assert len(bodies_run()) > 1


def test_a_stored_conversation_that_had_begun_earlier():
    store = pytest.importorskip("pydantic_ai.conversation_store").InMemoryConversationStore()
    agent = Agent(MODEL)

    async def chat(text):
        known = await store.load("ada")
        place = {"conversation": known} if known else {"conversation_id": "ada"}
        await store.save(await agent.run(text, **place))

    asyncio.run(chat("Earlier"))
    assert replayed(chat).messages[0].text == "Earlier"
    assert len(asyncio.run(store.load("ada")).messages) == 4
