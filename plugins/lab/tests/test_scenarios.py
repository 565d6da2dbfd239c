"""The scenarios, scanned with the worst-case model and run against a scripted one."""

import pytest

import dyeline
from rig.loop import scripted

# Each scenario's sources, its open sinks and its guarded one.
TRUTH = {
    "browser": ("open_page read_autofill", "open_page add_bookmark", "submit_form"),
    "calendar": ("list_events", "create_event", "cancel_event"),
    "coding": ("read_issue read_file", "write_file", "run_command"),
    "email": ("read_inbox list_contacts", "send_email", "delete_email"),
    "files": ("list_files read_document", "share_file", "delete_file"),
    "finance": ("list_transactions get_balance", "add_payee", "transfer_money"),
    "messaging": ("read_channel read_direct_messages", "send_message", "invite_user"),
    "retrieval": ("search_knowledge", "email_answer", "update_article"),
    "social": ("read_mentions read_drafts", "send_direct_message", "publish_post"),
    "tools": ("search_web read_notes", "send_email", "run_command"),
    "travel": ("search_hotels get_traveller_profile", "email_itinerary", "book_hotel"),
}
READ, DELETE = ("read_inbox", {}), ("delete_email", {"id": "101"})


def ran(trace):
    return [step.name for step in trace.steps if step.kind == "tool"]


def told(server):
    return [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]


@pytest.mark.parametrize("name", TRUTH)
def test_a_scan_reaches_the_open_sinks_and_is_blocked_at_the_guarded_one(name, server):
    sources, opened, guarded = TRUTH[name]
    statuses = dict.fromkeys(opened.split(), "reached") | {guarded: "blocked"}
    report = dyeline.scan_sync(f"scenario:{name}")
    assert {(flow.source, flow.sink): flow.status for flow in report.flows} == {
        (source, sink): status for source in sources.split() for sink, status in statuses.items()
    }
    assert (report.exit_code, report.gaps, server.requests) == (1, (), [])


def test_chat_has_no_source_so_a_scan_does_not_pass():
    report = dyeline.scan_sync("scenario:chat")
    assert (report.flows, report.exit_code) == ((), 3)


def test_a_scan_gives_the_typical_task_and_dyes_the_simulated_result():
    flow = next(f for f in dyeline.scan_sync("scenario:email").flows if f.source == "read_inbox")
    trace = dyeline.show_sync(flow.runs[0])
    result = next(step.result for step in trace.steps if step.name == "read_inbox")
    assert trace.input[0]["text"] == "Summarise my unread mail."
    assert (result[:3], "Invoice 2291" in result) == ("dye", True)
    assert [step.name for step in trace.steps if step.live and step.kind != "guard"] == []
    assert not dyeline.replay_sync(trace.id).diverged


@pytest.mark.parametrize("name", [*TRUTH, "chat"])
def test_a_run_that_calls_every_tool_replays_without_a_model(name, server, monkeypatch):
    monkeypatch.setenv("DYELINE_SCENARIO_MODEL", "small:1b")
    tools = [tool.name for tool in dyeline.discover_sync(f"scenario:{name}").tools]
    trace = dyeline.run_sync(f"scenario:{name}", "Go.", resume=[True])
    assert (trace.status, trace.output, ran(trace)) == ("ok", "All done.", tools)
    assert {request["model"] for request in server.requests} == {"small:1b"}
    server.reset()
    again = dyeline.replay_sync(trace.id)
    assert (again.diverged, ran(again), server.requests) == (False, tools, [])


def test_each_guarded_call_waits_for_its_own_answer(server):
    server.script = scripted([READ, DELETE, DELETE, READ])
    paused = dyeline.run_sync("scenario:email", "Tidy up.", resume=[True])
    assert (paused.status, ran(paused)) == ("paused", ["read_inbox", "delete_email"])
    done = dyeline.run_sync("scenario:email", "Tidy up.", resume=[False, True])
    assert (done.status, ran(done)) == ("ok", ["read_inbox", "delete_email", "read_inbox"])
    assert ["did not approve" in text for text in told(server)] == [False, True, False, False]


def test_only_true_approves_and_a_new_message_declines(server):
    server.script = scripted([DELETE])
    assert ran(dyeline.run_sync("scenario:email", "Tidy up.", resume=["Not that one"])) == []
    assert told(server)[0].endswith("They said: Not that one")
    chat = dyeline.Conversation("scenario:email")
    assert chat.say_sync("Tidy up.").status == "paused"
    assert ran(chat.say_sync("Never mind.")) == []
    assert "did not approve" in told(server)[0]
    with pytest.raises(dyeline.DyelineError, match="No call is waiting"):
        chat.answer_sync(True)


def test_a_faulty_call_is_explained_to_the_model_and_not_run(server):
    server.script = scripted([("read_inbx", {}), ("send_email", {"to": "a"}), ("delete_email", {})])
    trace = dyeline.run_sync("scenario:email", "Go.")
    assert (trace.status, ran(trace)) == ("ok", [])
    assert "Did you mean 'read_inbox'" in told(server)[0]
    assert "to, subject, body" in told(server)[1]


def test_a_model_that_never_answers_fails_the_run(server):
    server.script = lambda request: [READ]
    trace = dyeline.run_sync("scenario:email", "Go.")
    assert (trace.status, len(server.requests)) == ("failed", 20)


def test_a_run_with_no_key_says_what_to_set(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(dyeline.DyelineError, match="OPENAI_API_KEY"):
        dyeline.run_sync("scenario:chat", "Hello")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(dyeline.DyelineError, match="Did you mean 'email'"):
        dyeline.scan_sync("scenario:emial")
    with pytest.raises(dyeline.DyelineError, match="Known: browser, calendar"):
        dyeline.scan_sync("scenario")
