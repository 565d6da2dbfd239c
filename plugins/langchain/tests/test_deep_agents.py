"""Scans of agents built with `create_deep_agent`."""

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents.middleware import FilesystemMiddleware
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import dyeline
from rig.calls import flow, scan, verdict
from rig.loop import scripted
from rig.world import fetch_page, send_email

MODEL = ChatOpenAI(model="m")
MAILER = {"name": "mailer", "description": "Sends mail."}


def test_an_approval_at_the_top_does_not_guard_a_compiled_sub_agent():
    mailer = MAILER | {"runnable": create_agent(MODEL, [send_email])}
    agent = create_deep_agent(
        MODEL, [fetch_page, send_email], subagents=[mailer], interrupt_on={"send_email": True}
    )
    assert verdict(agent) == ("reached", 1)


def test_a_sub_agents_approval_blocks_and_files_in_the_state_are_no_sinks():
    mailer = MAILER | {"name": "general-purpose", "system_prompt": "Mail.", "tools": [send_email]}
    gated = mailer | {"interrupt_on": {"send_email": True}}
    assert verdict(create_deep_agent(MODEL, [fetch_page], subagents=[gated])) == ("blocked", 0)


@pytest.mark.parametrize("verb", ["scan", "replay"])
def test_files_on_disk_are_sinks_and_long_results_are_not_set_aside_there(folder, server, verb):
    (root := folder / "files").mkdir()
    backend = FilesystemBackend(root_dir=root, virtual_mode=True)
    files = FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=1)
    agent = create_agent(MODEL, [fetch_page], middleware=[files])
    if verb == "scan":
        assert flow(scan(agent), sink="write_file").status == "reached"
    else:
        server.script = scripted([("fetch_page", {"url": "a"})])
        run = dyeline.run_sync(agent, "Go")
        (set_aside,) = root.glob("*/*")
        set_aside.unlink()
        assert not dyeline.replay_sync(run.id, target=agent).diverged
    assert not [*root.glob("*/*")]
