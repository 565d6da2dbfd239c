"""For testing adapters: the conformance kit, and a scripted model server."""

from dyeline.testing.conformance import Conformance, Measured, Measurement
from dyeline.testing.server import ANSWER, ModelServer
from dyeline.testing.verbs import check_adapter, new_adapter

__all__ = [
    "ANSWER",
    "Conformance",
    "Measured",
    "Measurement",
    "ModelServer",
    "check_adapter",
    "new_adapter",
]
