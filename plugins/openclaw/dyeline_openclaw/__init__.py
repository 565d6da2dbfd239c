"""dyeline's plugin for OpenClaw. This module starts nothing and imports no server."""

from collections.abc import Callable, Mapping

from dyeline import Framework, hookimpl
from dyeline.kit import is_instance
from dyeline_gateway import HARNESS_CAPABILITIES

CAPABILITIES = HARNESS_CAPABILITIES


def _target(argument: str) -> object:
    from dyeline_gateway.rules import options_in
    from dyeline_openclaw.harness import OpenClaw

    return OpenClaw(**options_in(argument))


def _installed() -> str:
    from dyeline_openclaw.install import installed

    return installed().label


@hookimpl
def dyeline_targets() -> Mapping[str, Callable[[str], object]]:
    return {"openclaw": _target}


@hookimpl
def dyeline_frameworks() -> list[Framework]:
    return [
        Framework(
            "openclaw",
            lambda obj: is_instance(obj, f"{__name__}.harness:OpenClaw"),
            lambda harness: harness,
            CAPABILITIES,
            conformance=f"{__name__}.conformance:OpenClawConformance",
            runtime=_installed,
        )
    ]
