"""dyeline's plugin for Hermes. This module starts nothing and imports no server."""

from collections.abc import Callable, Mapping

from dyeline import Capabilities, Claim, Framework, hookimpl
from dyeline.kit import is_instance
from dyeline_gateway import HARNESS_CAPABILITIES

CAPABILITIES: Capabilities = {
    **HARNESS_CAPABILITIES,
    "file_text": Claim("no", "Hermes escapes a result as JSON, so line ends and tabs change."),
}


def _target(argument: str) -> object:
    from dyeline_gateway.rules import options_in
    from dyeline_hermes.harness import Hermes

    return Hermes(**options_in(argument))


def _installed() -> str:
    from dyeline_hermes.install import installed

    return installed().label


@hookimpl
def dyeline_targets() -> Mapping[str, Callable[[str], object]]:
    return {"hermes": _target}


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    return [
        Framework(
            "hermes",
            lambda obj: is_instance(obj, f"{__name__}.harness:Hermes"),
            lambda harness: harness,
            CAPABILITIES,
            conformance=f"{__name__}.conformance:HermesConformance",
            runtime=_installed,
        )
    ]
