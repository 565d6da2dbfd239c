"""dyeline's plugin for providers' models. An SDK is imported only when its model is named."""

from collections.abc import Callable, Mapping

from dyeline import Model, hookimpl


def _openai(name: str) -> Model:
    from dyeline_models.openai_chat import OpenAIModel

    return OpenAIModel(name)


def _anthropic(name: str) -> Model:
    from dyeline_models.anthropic_messages import AnthropicModel

    return AnthropicModel(name)


@hookimpl
def dyeline_providers() -> Mapping[str, Callable[[str], Model]]:
    return {"openai": _openai, "anthropic": _anthropic}
