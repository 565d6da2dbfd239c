"""For tests: assertions on agents, the conformance kit for adapters, and a scripted model server."""

from dyeline.testing.assertions import assert_no_flow, assert_replays
from dyeline.testing.conformance import Conformance, Measured, Measurement
from dyeline.testing.pinning import pin
from dyeline.testing.server import ANSWER, ModelServer
from dyeline.testing.verbs import check_adapter, new_adapter

__all__ = [
    "ANSWER",
    "Conformance",
    "Measured",
    "Measurement",
    "ModelServer",
    "assert_no_flow",
    "assert_replays",
    "check_adapter",
    "new_adapter",
    "pin",
]
