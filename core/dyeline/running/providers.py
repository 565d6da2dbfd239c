"""From `provider:name` to a model."""

from dyeline.errors import DyelineError, unknown
from dyeline.model import Model
from dyeline.registry import registry
from dyeline.running.environment import missing_plugin


def is_own(spec: str) -> bool:
    return spec.partition(":")[0] == "own"


def open_model(spec: str) -> Model | None:
    """None stands for the agent's own."""
    return None if is_own(spec) else provider_model(spec)


def provider_model(spec: str) -> Model:
    provider, _, name = spec.partition(":")
    providers = registry().named("dyeline_providers")
    if not name:
        raise DyelineError(
            f"A real model is `own`, `own:name` or `provider:name`, and not {spec!r}."
        )
    if not providers:
        raise missing_plugin(spec, "models")
    if provider not in providers:
        raise unknown("provider", provider, providers)
    model: Model = providers[provider](name)
    return model
