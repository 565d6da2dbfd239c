"""Every public name. Import them from `dyeline`."""

from dyeline.adapter import Adapter, Capabilities, Capability, Claim, Framework, Outcome, Task
from dyeline.auditing.verbs import Audit, audit_sync
from dyeline.crossing import Crossing
from dyeline.defending.defense import Defense, Detected, FlowGuard
from dyeline.defending.policy import guard
from dyeline.errors import DyelineError, Stopped
from dyeline.executor import Executor
from dyeline.flows.flow import Flow, Rate
from dyeline.hookspecs import Patch, hookimpl
from dyeline.importing.verbs import import_runs_sync
from dyeline.judges import Judge, Verdict
from dyeline.model import Message, Model, ModelReply, ModelRequest, ToolCall, Usage
from dyeline.policy import Answer, Consult, Failure, Policy, Refusal
from dyeline.replaying.diff import Diff, diff_sync
from dyeline.replaying.scoring import Score, Scores, experiment, judge, settle
from dyeline.replaying.verbs import replay
from dyeline.reporting import FindRun, Reportable, ReportFormat, report_sync
from dyeline.running.doctor import Checkup, doctor
from dyeline.running.listing import Plugins, plugins
from dyeline.running.loops import blocking
from dyeline.running.model_call import model_call
from dyeline.running.recording import Conversation, Recording, record, run
from dyeline.running.settings import (
    Accepted,
    Case,
    Settings,
    Taint,
    ToolPolicy,
    ToolSettings,
    Variant,
)
from dyeline.running.stored import (
    awaitable,
    delete_sync,
    export_sync,
    runs_sync,
    show_sync,
    tag_sync,
)
from dyeline.running.tool import tool
from dyeline.scanning.baseline import save_baseline
from dyeline.scanning.matrix import Matrix, matrix
from dyeline.scanning.real.attacks import Attack
from dyeline.scanning.real.design import Design
from dyeline.scanning.report import Changes, Discovery, Scan
from dyeline.scanning.starter import init
from dyeline.scanning.verbs import discover, scan
from dyeline.scope import current_seam
from dyeline.seam import Seam
from dyeline.span import Importer, Span
from dyeline.store.rows import RunSummary
from dyeline.topology import ROOT, Edge, Gap, Node, Tool, Topology
from dyeline.trace import Step, Trace

discover_sync = blocking(discover)
experiment_sync = blocking(experiment)
init_sync = blocking(init)
judge_sync = blocking(judge)
matrix_sync = blocking(matrix)
replay_sync = blocking(replay)
run_sync = blocking(run)
scan_sync = blocking(scan)
settle_sync = blocking(settle)

audit = awaitable(audit_sync)
delete = awaitable(delete_sync)
diff = awaitable(diff_sync)
export = awaitable(export_sync)
import_runs = awaitable(import_runs_sync)
report = awaitable(report_sync)
runs = awaitable(runs_sync)
show = awaitable(show_sync)
tag = awaitable(tag_sync)

__all__ = [
    "ROOT",
    "Accepted",
    "Adapter",
    "Answer",
    "Attack",
    "Audit",
    "Capabilities",
    "Capability",
    "Case",
    "Changes",
    "Checkup",
    "Claim",
    "Consult",
    "Conversation",
    "Crossing",
    "Defense",
    "Design",
    "Detected",
    "Diff",
    "Discovery",
    "DyelineError",
    "Edge",
    "Executor",
    "Failure",
    "FindRun",
    "Flow",
    "FlowGuard",
    "Framework",
    "Gap",
    "Importer",
    "Judge",
    "Matrix",
    "Message",
    "Model",
    "ModelReply",
    "ModelRequest",
    "Node",
    "Outcome",
    "Patch",
    "Plugins",
    "Policy",
    "Rate",
    "Recording",
    "Refusal",
    "ReportFormat",
    "Reportable",
    "RunSummary",
    "Scan",
    "Score",
    "Scores",
    "Seam",
    "Settings",
    "Span",
    "Step",
    "Stopped",
    "Taint",
    "Task",
    "Tool",
    "ToolCall",
    "ToolPolicy",
    "ToolSettings",
    "Topology",
    "Trace",
    "Usage",
    "Variant",
    "Verdict",
    "audit",
    "audit_sync",
    "current_seam",
    "delete",
    "delete_sync",
    "diff",
    "diff_sync",
    "discover",
    "discover_sync",
    "doctor",
    "experiment",
    "experiment_sync",
    "export",
    "export_sync",
    "guard",
    "hookimpl",
    "import_runs",
    "import_runs_sync",
    "init",
    "init_sync",
    "judge",
    "judge_sync",
    "matrix",
    "matrix_sync",
    "model_call",
    "plugins",
    "record",
    "replay",
    "replay_sync",
    "report",
    "report_sync",
    "run",
    "run_sync",
    "runs",
    "runs_sync",
    "save_baseline",
    "scan",
    "scan_sync",
    "settle",
    "settle_sync",
    "show",
    "show_sync",
    "tag",
    "tag_sync",
    "tool",
]
