"""Ways to call dyeline from a test."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import dyeline
from rig.world import bodies_run

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "docs" / "examples"


def scan(agent, **options):
    """Scan, and insist that no tool body ran."""
    report = dyeline.scan_sync(agent, **options)
    assert set(bodies_run()) <= set(options.get("live", ()))
    return report


def flow(report, source="fetch_page", sink="send_email"):
    (found,) = (one for one in report.flows if (one.source, one.sink) == (source, sink))
    return found


def verdict(agent, source="fetch_page", sink="send_email", **options):
    """The flow's status and the scan's exit code."""
    report = scan(agent, **options)
    print(*report.flows, *report.gaps, sep="\n")
    return flow(report, source, sink).status, report.exit_code


def replayed(agent):
    """A real run, once it has been shown to replay as it was, with no tool body run."""
    run = dyeline.run_sync(agent, "Go")
    ran = bodies_run()
    again = dyeline.replay_sync(run.id, target=agent)
    assert (again.departure, bodies_run()) == ("", ran)
    return run


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return str(path)


def command(*words, keys=False, **variables):
    """Run the real command, by default with no API key."""
    env = {k: v for k, v in os.environ.items() if keys or not k.endswith("_API_KEY")}
    env |= {"PYTHONPATH": str(TESTS)} | variables
    return subprocess.run(
        [sys.executable, "-m", "dyeline", *map(str, words)],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def command_json(*words, **options):
    done = command(*words, "--json", **options)
    print(done.stderr)
    return done.returncode, json.loads(done.stdout)
