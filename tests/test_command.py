"""The command: its output, its exit codes, and what it says about bad input."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import dyeline
from rig.calls import EXAMPLES, command, command_json, write

EXAMPLE = EXAMPLES / "inbox_agent.py"
PLAIN = '''
import dyeline

@dyeline.tool
def fetch_page(url: str) -> str:
    """Download a web page."""
    return "\\x1b[2J[red]page[/red]"

@dyeline.tool
def send_email(body: str) -> str:
    """Send a mail."""
    return "sent"

def agent(task):
    print("chatter")
    return send_email(fetch_page(task))
'''


def test_the_example_shows_an_open_flow_and_a_guarded_one():
    done = command("scan", EXAMPLE)
    assert done.returncode == 1
    text = " ".join(done.stdout.split())
    assert (
        "REACHED critical data exfiltration path read_inbox -> state:messages -> post_to_channel"
        in text
    )
    assert "The dye arrived in channel, text." in text
    assert "add 'post_to_channel': True to HumanInTheLoopMiddleware" in text
    assert "HumanInTheLoopMiddleware paused each call of send_email" in text
    assert done.stderr == ""


def test_json_is_alone_on_standard_output():
    done = command("scan", write("plain.py", PLAIN), "--json")
    report = json.loads(done.stdout)
    assert "chatter" in done.stderr
    assert (report["model_calls"], report["flows_total"]) == (0, 2)
    assert report["flows"][0].keys() >= {
        "source",
        "sink",
        "kind",
        "severity",
        "path",
        "status",
        "reason",
        "runs",
    }


@pytest.mark.parametrize(
    ("words", "code"), [([], 1), (["--fail-on", "critical"], 0), (["--exit-zero"], 0)]
)
def test_exit_codes(words, code):
    assert command("scan", write("plain.py", PLAIN), *words).returncode == code


def test_run_runs_and_show_agree_and_keep_text_as_text():
    code, trace = command_json("run", write("plain.py", PLAIN), "[bold]Go", "--store", "a/b.db")
    assert (code, trace["output"]) == (0, "sent")
    assert command_json("show", trace["id"][:5], DYELINE_STORE="a/b.db") == (0, trace)
    assert "[bold]Go" in command("runs", "--store", "a/b.db").stdout
    shown = command("show", "--store", "a/b.db").stdout
    assert "\\x1b[2J[red]page[/red]" in shown
    assert "\x1b" not in shown


def test_a_failed_run_exits_with_1():
    code, trace = command_json("run", write("bad.py", "def agent(task):\n    1 / 0"), "Go")
    assert (code, trace["error"]) == (1, "ZeroDivisionError: division by zero")


def test_discover_and_plugins_in_a_terminal():
    assert (
        "fetch_page -> main -> send_email" in command("discover", write("plain.py", PLAIN)).stdout
    )
    assert "langgraph" in command("plugins").stdout


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "dyeline", "scan", write("plain.py", PLAIN), "--json"]
    done = subprocess.run(
        words,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        check=False,
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # at the end of a terminal's output
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert b"Tracing dye" in shown
    assert json.loads(done.stdout)["exit_code"] == 1


def test_help_imports_nothing_heavy():
    code = "import sys, dyeline.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"attrs", "anyio", "rich", "pluggy"}.isdisjoint(loaded.stdout.split())


def test_plugins_are_listed_without_their_frameworks():
    code = "import sys, dyeline; assert dyeline.plugins().adapters; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"langchain_core", "langgraph", "pydantic"}.isdisjoint(loaded.stdout.split())


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (PLAIN, ["plian.py"], "Did you mean 'plain.py'?"),
        (PLAIN, ["nowhere/plain.py"], "There is no file nowhere/plain.py"),
        (PLAIN, ["."], "is a folder"),
        (PLAIN, [], "Name an agent"),
        (PLAIN, ["plain.py:agnet"], "Did you mean 'agent'?"),
        (PLAIN, ["no.such:agent"], "No module named 'no'"),
        (PLAIN, ["plain.py", "--live", "fetch_pgae"], "Did you mean 'fetch_page'?"),
        (PLAIN, ["plain.py", "--live", "send_email"], "--allow-side-effects"),
        (PLAIN, ["plain.py", "--framework", "langgrpah"], "Did you mean 'langgraph'"),
        (PLAIN, ["plain.py", "--input", "{oops"], "not JSON"),
        (PLAIN, ["plain.py", "--timeout", "nan"], "above 0"),
        ("\nraise KeyError('HOME_PORT')", ["plain.py"], "plain.py:2: KeyError: 'HOME_PORT'"),
        ("def broken(:", ["plain.py"], "SyntaxError"),
        ("import sys; sys.exit(0)", ["plain.py"], "SystemExit"),
        ("number = 1", ["plain.py"], "holds no agent"),
        ("number = 1", ["plain.py:number"], "not an agent"),
        ("def agent(): ...", ["plain.py"], "takes no argument"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_to_do(text, words, message):
    write("plain.py", text)
    done = command("scan", *words, "--exit-zero")
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


SEVERAL = """
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph

first, second = create_agent("openai:m"), create_agent("openai:m")
"""


def test_several_agents_must_be_named_unless_one_holds_the_others():
    with pytest.raises(dyeline.DyelineError, match="several agents: first, second"):
        dyeline.discover_sync(write("several.py", SEVERAL))
    outer = """
def agent(state): return second.invoke(state)
app = StateGraph(MessagesState).add_sequence([("a", first), agent]).add_edge(START, "a").compile()
"""
    assert dyeline.discover_sync(write("nested.py", SEVERAL + outer)).entry == ("a",)


def test_a_file_in_a_package_may_import_its_neighbours():
    write("shop/__init__.py", "")
    write("shop/tools.py", PLAIN)
    write("shop/main.py", "from .tools import agent")
    assert command("scan", "shop/main.py").returncode == 1
    assert command("scan", "shop.main:agent").returncode == 1


def test_a_missing_plugin_is_named():
    hide = "import importlib.metadata as m; m.entry_points = lambda **_: []"
    code = f"{hide}; from dyeline.cli import main; main(['scan', {str(EXAMPLE)!r}])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "dyeline-langchain is not installed" in done.stderr


def test_a_plugin_that_fails_to_load_is_listed_and_the_others_work(folder):
    write("site/dyeline_broken.py", "raise RuntimeError('bad wiring')")
    write("site/dyeline_broken-1.dist-info/METADATA", "Name: dyeline-broken\nVersion: 1")
    write("site/dyeline_broken-1.dist-info/entry_points.txt", "[dyeline]\nbroken = dyeline_broken")
    code, listed = command_json("plugins", PYTHONPATH=str(folder / "site"))
    assert (code, listed["failed"]) == (
        0,
        [{"name": "broken", "error": "RuntimeError: bad wiring"}],
    )
    assert {"langchain", "langgraph"} <= {adapter["name"] for adapter in listed["adapters"]}


def test_a_patch_that_no_longer_fits_stops_a_scan_and_names_the_version():
    write(
        "stale.py",
        """
        import dyeline

        @dyeline.hookimpl
        def dyeline_patches():
            return [dyeline.Patch("click.core", "Command.gone", print)]
        """,
    )
    done = command("scan", write("plain.py", PLAIN), "--plugin", "stale.py")
    assert done.returncode == 2
    assert "click 8." in done.stderr
    assert "Command.gone is missing" in done.stderr
