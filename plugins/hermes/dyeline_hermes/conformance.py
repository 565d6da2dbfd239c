"""The probe agents for `dyeline check-adapter hermes`."""

from dyeline_gateway.conformance import HarnessConformance
from dyeline_hermes.harness import Hermes


class HermesConformance(HarnessConformance):
    harness = Hermes
