"""SARIF 2.1.0, with a result for each flow that is open or untested."""

import hashlib
import json
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from dyeline import Audit, FindRun, Flow, Scan
from dyeline.kit import visible
from dyeline_reports.findings import Finding, findings_of, is_known
from dyeline_reports.places import Place, place_of, tool_places
from dyeline_reports.summary import summary_of
from dyeline_reports.vocabulary import Kind

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
_GAP = Kind("Gap in the map", "A sink could be behind something that dyeline could not see.", ())


def render(scan: Scan | Audit, _find: FindRun) -> str:
    places, summary = tool_places(scan), summary_of(scan)
    home = place_of((getattr(scan, "address", "") or scan.target).partition(":")[0] or ".")
    rules, results = dict[str, Any](), []
    for finding in findings_of(scan):
        if not finding.held:
            flow = finding.first
            name = f"{'untested/' * finding.unproved}{flow.kind}/{flow.severity}"
            rules[name] = _rule(name, finding.kind, flow.severity, untested=finding.unproved)
            results += [_result(name, finding, one, places, home) for one in finding.flows]
    for gap in scan.gaps:
        if gap.hides:
            known = is_known(gap, scan)
            rules["untested/gap"] = _rule("untested/gap", _GAP, "", untested=True)
            results.append(
                {
                    "ruleId": "untested/gap",
                    "level": "warning",
                    "message": _message(f"Not tested: {gap.what} {gap.fix}"),
                    "locations": [_location(home)],
                    "partialFingerprints": _fingerprint(home.file, gap.what),
                }
                | ({} if known is None else {"baselineState": "unchanged" if known else "new"})
            )
    notes = [f"{one.what}: {one.why}" for one in summary.untested]
    run = {
        "tool": {
            "driver": {"name": "dyeline", "version": version("dyeline"), "rules": [*rules.values()]}
        },
        "invocations": [
            {
                "executionSuccessful": scan.exit_code != 3,
                "exitCode": scan.exit_code,
                "exitCodeDescription": f"{summary.word}. {summary.meaning}",
                "toolExecutionNotifications": [
                    {"level": "warning", "message": _message(note)} for note in notes
                ],
            }
        ],
        "results": results,
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _rule(name: str, kind: Kind, severity: str, *, untested: bool) -> dict[str, Any]:
    categories = [f"OWASP {one}" for one in kind.owasp]
    score = {"security-severity": _SCORES[severity]} if severity else {}
    return {
        "id": name,
        "shortDescription": {"text": kind.title + ", not tested" * untested},
        "fullDescription": {"text": kind.meaning or kind.title},
        "help": {"text": " ".join([kind.meaning, *(f"{one}." for one in categories)])},
        "properties": {"tags": ["security", *categories], **score},
    }


def _result(
    rule: str, finding: Finding, flow: Flow, places: dict[str, Place], home: Place
) -> dict[str, Any]:
    claim = "Not tested: whether {} can drive {}." if finding.unproved else "{} can drive {}."
    words = claim.format(flow.source, flow.sink), flow.reason, finding.excuse, flow.fix
    steps = [
        {"location": _location(places.get(name, home)) | {"message": _message(f"{role}: {name}")}}
        for role, name in (("source", flow.source), ("sink", flow.sink))
    ]
    level = "warning" if finding.unproved else "error"
    result: dict[str, Any] = {
        "ruleId": rule,
        "level": level if finding.counts else "note",
        "message": _message(" ".join(filter(None, words))),
        "locations": [_location(finding.place or home)],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}],
        "partialFingerprints": _fingerprint(home.file, flow.source, flow.sink),
        "properties": {"status": flow.status, "severity": flow.severity},
    }
    if finding.is_new or flow.known:
        result["baselineState"] = "new" if finding.is_new else "unchanged"
    if flow.accepted is not None:
        result["suppressions"] = [
            {"kind": "external", "status": "accepted", "justification": visible(flow.accepted)}
        ]
    return result


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, brackets make a link and braces a placeholder."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text.strip()))
    return {"text": re.sub("[{}]", r"\g<0>\g<0>", escaped)}


def _location(place: Place) -> dict[str, Any]:
    file = {"uri": quote(place.file, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": file, "region": {"startLine": place.line}}}


def _fingerprint(*parts: str) -> dict[str, str]:
    """It holds no line, dye or run, so that it outlasts edits and scans."""
    return {"dyelineFlow/v1": hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]}
