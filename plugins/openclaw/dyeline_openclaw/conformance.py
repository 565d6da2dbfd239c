"""The probe agents for `dyeline check-adapter openclaw`."""

from dyeline_gateway.conformance import HarnessConformance
from dyeline_openclaw.harness import OpenClaw


class OpenClawConformance(HarnessConformance):
    harness = OpenClaw
