"""The user's provider, which stands for the other process's own model. Its key stays here."""

import os
import re
from collections.abc import Callable
from functools import cache

from dyeline import DyelineError, Model, ModelReply, ModelRequest
from dyeline.kit import provider_model

VARIABLE = "DYELINE_MODEL"
UNNAMED = "default"
"""A trace's name for the model that the variable names, so that a replay does not need it set."""
_SPEC = re.compile(r"([^:]+):(.+?)(@https?://.+)?")


class Upstream:
    def __init__(self, spec: str = "") -> None:
        self._spec = spec
        self.name = _parts(spec)[1] if spec else UNNAMED
        self._open: Callable[[str], Model] = cache(provider_model)

    def complete(self, request: ModelRequest) -> ModelReply:
        spec = self._spec or os.environ.get(VARIABLE, "")
        if not spec:
            raise DyelineError(
                "This needs a real model. Name one in the target, as in "
                f"`openclaw:model=openai:NAME`, or set {VARIABLE}=provider:name."
            )
        provider, name, server = _parts(spec)
        name = name if request.model == UNNAMED else request.model
        return self._open(f"{provider}:{name}{server}").complete(request)


def _parts(spec: str) -> tuple[str, ...]:
    if not (match := _SPEC.fullmatch(spec)):
        raise DyelineError(f"A model is `provider:name`, and not {spec!r}.")
    return match.groups("")
