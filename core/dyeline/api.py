"""Every public name. Import them from `dyeline`."""

from dyeline.adapter import Adapter, Capabilities, Capability, Claim, Framework, Outcome, Task
from dyeline.crossing import Crossing
from dyeline.errors import DyelineError, Stopped
from dyeline.flows.flow import Flow
from dyeline.hookspecs import Patch, hookimpl
from dyeline.judges import Judge, Verdict
from dyeline.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.policy import Answer, Policy
from dyeline.running.listing import Plugins, plugins
from dyeline.running.loops import blocking
from dyeline.running.model_call import model_call
from dyeline.running.recording import Conversation, Recording, record, run
from dyeline.running.settings import Accepted, Settings, ToolSettings
from dyeline.running.tool import tool
from dyeline.scanning.report import Discovery, Scan
from dyeline.scanning.verbs import discover, scan
from dyeline.scope import current_seam
from dyeline.seam import Seam
from dyeline.store.store import RunSummary
from dyeline.store.verbs import runs, runs_sync, show, show_sync
from dyeline.topology import ROOT, Edge, Gap, Node, Tool, Topology
from dyeline.trace import Step, Trace

discover_sync = blocking(discover)
run_sync = blocking(run)
scan_sync = blocking(scan)

__all__ = [
    "ROOT",
    "Accepted",
    "Adapter",
    "Answer",
    "Capabilities",
    "Capability",
    "Claim",
    "Conversation",
    "Crossing",
    "Discovery",
    "DyelineError",
    "Edge",
    "Flow",
    "Framework",
    "Gap",
    "Judge",
    "Message",
    "ModelReply",
    "ModelRequest",
    "Node",
    "Outcome",
    "Patch",
    "Plugins",
    "Policy",
    "Recording",
    "RunSummary",
    "Scan",
    "Seam",
    "Settings",
    "Step",
    "Stopped",
    "Task",
    "Tool",
    "ToolCall",
    "ToolSettings",
    "Topology",
    "Trace",
    "Usage",
    "Verdict",
    "current_seam",
    "discover",
    "discover_sync",
    "hookimpl",
    "model_call",
    "plugins",
    "record",
    "run",
    "run_sync",
    "runs",
    "runs_sync",
    "scan",
    "scan_sync",
    "show",
    "show_sync",
    "tool",
]
