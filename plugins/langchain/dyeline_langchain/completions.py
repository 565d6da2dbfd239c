"""Text-completion models on the seam."""

from collections.abc import Callable
from typing import Any

from langchain_core.outputs import Generation, GenerationChunk, LLMResult

from dyeline import Message, ModelReply, ModelRequest, Seam
from dyeline_langchain.executors import speaking
from dyeline_langchain.requests import model_name, schema_in_prompt

Original = Callable[..., Any]


def _call(verb: str, read: Callable[[Any], str], write: Callable[[str], Any]) -> Original:
    def call(
        seam: Seam, original: Original, model: Any, /, prompt: str, *args: Any, **kwargs: Any
    ) -> Any:
        messages = (Message("user", prompt),)
        request, spoken = speaking(
            ModelRequest(model_name(model), messages, schema=schema_in_prompt(messages))
        )
        crossing = seam.model(
            request,
            lambda native: ModelReply(read(native)),
            lambda reply: write(spoken(reply).text),
        )
        text = "\n\n".join(message.text for message in crossing.request.messages)
        return getattr(crossing, verb)(
            original, model, text if "stream" in verb else [text], *args, **kwargs
        )

    return call


def _text_of(result: LLMResult) -> str:
    return result.generations[0][0].text


def _result(text: str) -> LLMResult:
    return LLMResult(generations=[[Generation(text=text)]])


def _joined(chunks: list[GenerationChunk]) -> str:
    return "".join(chunk.text for chunk in chunks)


def _chunks(text: str) -> list[GenerationChunk]:
    return [GenerationChunk(text=text)]


def _merged(results: list[LLMResult]) -> LLMResult:
    if len(results) == 1:
        return results[0]
    return LLMResult(generations=[one for result in results for one in result.generations])


_one, _aone = _call("run", _text_of, _result), _call("arun", _text_of, _result)
stream, astream = _call("stream", _joined, _chunks), _call("astream", _joined, _chunks)


def generate(
    seam: Seam, original: Original, model: Any, /, prompts: list[str], *args: Any, **kwargs: Any
) -> Any:
    return _merged([_one(seam, original, model, prompt, *args, **kwargs) for prompt in prompts])


async def agenerate(
    seam: Seam, original: Original, model: Any, /, prompts: list[str], *args: Any, **kwargs: Any
) -> Any:
    return _merged(
        [await _aone(seam, original, model, prompt, *args, **kwargs) for prompt in prompts]
    )
