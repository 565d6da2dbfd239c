"""From `provider:name` to a model."""

from dyeline.errors import DyelineError, unknown
from dyeline.model import Model
from dyeline.registry import registry


def is_own(spec: str) -> bool:
    return spec.partition(":")[0] == "own"


def provider_model(spec: str) -> Model:
    provider, _, name = spec.partition(":")
    providers = registry().named("dyeline_providers")
    if not name:
        raise DyelineError(
            f"A model is `recorded`, `own`, `own:name` or `provider:name`, and not {spec!r}."
        )
    if not providers:
        cause = registry().failed.get(
            "models", "From dyeline's repository: pip install ./plugins/models"
        )
        raise DyelineError(f"{spec} needs the plugin dyeline-models. {cause}")
    if provider not in providers:
        raise unknown("provider", provider, providers)
    model: Model = providers[provider](name)
    return model
