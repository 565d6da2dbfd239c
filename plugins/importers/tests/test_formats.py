"""One made-up run, in each format's own shape, and as people save it."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path
from random import Random

import hypothesis
import pytest
from google.protobuf.json_format import Parse
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import dyeline
from dyeline.cli import terminal, verbs
from dyeline.store import database, records
from rig.calls import command, command_json, write
from rig.loop import agent

ASK, PAGE, ARGS = "When is the ferry?", "At noon.", {"url": "https://ferry.example"}
SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "fetch", "parameters": SCHEMA}}]
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "fetch", "arguments": json.dumps(ARGS)},
}
CHAT = [
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": PAGE},
    {"role": "assistant", "content": "Noon."},
]
CLAUDE = [
    CHAT[0],
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c1", "name": "fetch", "input": ARGS}],
    },
    {
        "role": "user",
        "content": [
            {
                "type": "tool_result",
                "tool_use_id": "c1",
                "content": [{"type": "text", "text": PAGE}],
            }
        ],
    },
    {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Noon."}],
    },
]
ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": ASK}]},
    {"type": "function_call", "id": "fc", "call_id": "c1", **CALL["function"]},
    {"type": "function_call_output", "call_id": "c1", "output": PAGE},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Noon."}]},
]
GEMINI = [
    {"role": "user", "parts": [{"text": ASK}]},
    {"role": "model", "parts": [{"functionCall": {"name": "fetch", "args": ARGS}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "fetch", "response": PAGE}}]},
    {"role": "model", "parts": [{"text": "Noon."}]},
]

PYDANTIC_AI = [
    {"kind": kind, "parts": [{"part_kind": part, **fields}]}
    for kind, part, fields in [
        ("request", "user-prompt", {"content": ASK}),
        ("response", "tool-call", {"tool_name": "fetch", "args": ARGS, "tool_call_id": "c1"}),
        ("request", "tool-return", {"content": PAGE, "tool_call_id": "c1"}),
        ("response", "text", {"content": "Noon."}),
    ]
]


def calls(said=CHAT):
    """Number, whether it is a model's, input and output. Children come before parents in a file."""
    return [(3, True, said[:3], said[3]), (2, False, ARGS, PAGE), (1, True, said[:1], said[1])]


def time(n):
    return f"2026-03-01T10:00:0{n}Z"


def langfuse(tool="TOOL", name="fetch", when=time):
    return [
        {
            "id": f"o{n}",
            "traceId": "t",
            "type": "GENERATION" if model else tool,
            "startTime": when(n),
        }
        | {
            "name": "chat" if model else name,
            "input": json.dumps(json.dumps(given)),
            "output": result,
        }
        for n, model, given, result in calls()
    ]


def langsmith():
    for n, model, given, result in calls():
        head = {"id": f"r{n}", "dotted_order": f"20260301T100000Zr0.20260301T10000{n}Zr{n}"}
        yield head | {
            "outputs": {"choices": [{"message": result}]} if model else {"output": result}
        }
        inputs = {"messages": given} if model else {"input": repr(given)}
        kind = {"run_type": "llm" if model else "tool", "name": "fetch", "parent_run_id": "r0"}
        yield head | kind | {"inputs": inputs, "start_time": time(n)[:-1]}


def braintrust(said):
    for n, model, given, result in calls(said):
        head = {"id": f"b{n}", "span_id": f"s{n}", "root_span_id": "s0", "span_parents": ["s0"]}
        kind = {"type": "llm" if model else "function", "name": "chat" if model else "fetch"}
        yield head | {"span_attributes": kind, "input": given, "metrics": {"start": 1.7e9 + n}}
        yield head | {"_is_merge": True, "output": result}


def spans(model_attributes, tool_attributes):
    return [
        {"name": "span", "context": {"trace_id": 7, "span_id": n}, "start_time": time(n)}
        | (model_attributes(given, result) if model else {"attributes": tool_attributes})
        for n, model, given, result in calls()
    ]


def with_events(given, result):
    events = [{"name": f"gen_ai.{one['role']}.message", "attributes": one} for one in given]
    events.append({"name": "gen_ai.choice", "attributes": {"message": json.dumps(result)}})
    return {"attributes": {"gen_ai.operation.name": "chat"}, "events": events}


def phoenix(given, result):
    lists = {
        "input_messages": [{"message": m} for m in given],
        "output_messages": [{"message": result}],
    }
    return {"span_kind": "LLM", "attributes": {"llm": lists}}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(one) for one in value]}}
    return {"boolValue": None, "stringValue": value}


def key_values(values):
    return [{"key": key, "value": any_value(value)} for key, value in values.items()]


def otlp_with_logs():
    """As a collector's file holds them: each log record in a request of its own, beside metrics."""
    yield {"resourceMetrics": []}
    for n, model, given, result in calls():
        ids = {"traceId": "----____AAAAAAAAAAAAAA==", "spanId": f"{n:016X}"}
        about = key_values({"gen_ai.operation.name": "chat"} if model else GENAI_TOOL)
        span = ids | {
            "name": "span",
            "startTimeUnixNano": f"170000000{n}{0:09}",
            "attributes": about,
        }
        yield {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
        for event in with_events(given, result)["events"] if model else ():
            log = ids | {"eventName": event["name"], "body": any_value(event["attributes"])}
            yield from [{"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]}] * 2


def logfire_responses(given, result):
    events = [{"event.name": f"gen_ai.{one['role']}.message", **one} for one in [*given, result]]
    return {"attributes": {"gen_ai.operation.name": "chat", "events": json.dumps(events)}}


def logfire_anthropic(given, result):
    wrapped = {"id": "c1", "function": {"name": "fetch", "arguments": json.dumps({"input": ARGS})}}
    reply = result | {"tool_calls": [wrapped]} if "tool_calls" in result else result
    request = {"messages": CLAUDE[: len(given)]}
    return {"attributes": {"request_data": request, "response_data": {"message": reply}}}


def genai(given, result):
    """With the reasoning of the Responses API as a message of its own."""
    thought = {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}]}
    said = {"gen_ai.input.messages": [given[0], *[thought] * (len(given) > 1), *given[1:]]}
    return {"attributes": {"gen_ai.request.model": "m", "gen_ai.output.messages": [result]} | said}


def braintrust_with_echo():
    """For the Responses API, each call that a model asks for gets a tool span too."""
    echo = {"span_id": "e", "root_span_id": "s0", "span_parents": ["s1"], "input": ARGS}
    about = {
        "span_attributes": {"type": "tool", "name": "fetch"},
        "metrics": {"start": 1.7e9 + 1.5},
    }
    yield echo | about | {"metadata": {"tool_type": "function_call"}}
    yield {"id": "b1", "_is_merge": True, "scores": {"good": 1}}
    for row in braintrust(ITEMS):
        yield row | (
            {"span_attributes": {"type": "tool", "name": "fetch"}}
            if row.get("input") == ARGS
            else {}
        )


def without_calls(rows):
    return [
        row | {"output": {"type": "ai", "content": ""}} if row.get("output") == CHAT[1] else row
        for row in rows
    ]


GENAI_TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "fetch"}
PHOENIX_TOOL = {"openinference": {"span": {"kind": "TOOL"}}, "tool": {"name": "fetch"}}
FORMATS = {
    "chat": [{"messages": CHAT, "tools": TOOLS}],
    "a message a line": CHAT,
    "a list of messages": [CLAUDE],
    "request and response": [
        {"request": {"messages": CHAT[:3]}, "response": {"choices": [{"message": CHAT[3]}]}}
    ],
    "anthropic": [{"system": "Be brief.", "messages": CLAUDE}],
    "responses": [{"input": ITEMS[:3], "output": ITEMS[3:]}],
    "langfuse": [{"data": langfuse(), "meta": {"page": 1}}],
    "langfuse, listed twice": [
        {"trace": {"id": "t", "observations": langfuse()}, "observations": langfuse()}
    ],
    "langfuse, with an untyped tool": langfuse("SPAN", "tool: fetch"),
    "langfuse, with a numbered tool": langfuse("TOOL", "fetch_1"),
    "langsmith": list(langsmith()),
    "braintrust": list(braintrust(CLAUDE)),
    "braintrust, from gemini": list(braintrust(GEMINI)),
    "braintrust, from pydantic-ai": list(braintrust(PYDANTIC_AI)),
    "braintrust, from the responses api": list(braintrust_with_echo()),
    "braintrust, from langchain": without_calls(braintrust(CHAT)),
    "genai": spans(genai, GENAI_TOOL),
    "genai logs": list(otlp_with_logs()),
    "logfire, from the responses api": spans(logfire_responses, GENAI_TOOL),
    "logfire, from anthropic": spans(logfire_anthropic, GENAI_TOOL),
    "genai events": spans(with_events, GENAI_TOOL),
    "logfire's columns": [
        {
            "columns": [
                {"name": key, "values": [one.get(key) for one in spans(with_events, GENAI_TOOL)]}
                for key in spans(with_events, GENAI_TOOL)[0]
            ]
        }
    ],
    "phoenix": [{"data": spans(phoenix, PHOENIX_TOOL)}],
}


def lines(values):
    return "".join(json.dumps(one) + "\n" for one in values)


def imported(text, encoding="utf-8", **options):
    Path("export.json").write_text(text, encoding, newline="")
    return [dyeline.show_sync(run) for run in dyeline.import_runs_sync("export.json", **options)]


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_run(name):
    (trace,) = imported(lines(FORMATS[name]))
    first, tool, last = trace.steps
    assert (tool.kind, tool.name, tool.args, tool.result) == ("tool", "fetch", ARGS, PAGE)
    assert [(call["name"], call["args"]) for call in first.result["calls"]] == [("fetch", ARGS)]
    assert [one.text for one in trace.prompt(last) if one.role != "system"] == [ASK, "", PAGE]
    assert (trace.input, trace.output) == (({"text": ASK},), "Noon.")
    assert dyeline.replay_sync(trace.id).departure == ""


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (lines(langfuse()).replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (json.dumps(langfuse(), indent=2), "utf-16"),
        (json.dumps({"result": {"items": langfuse(), "labels": ["a"]}}), "utf-8"),
        ("\n".join(json.dumps(one, indent=1) for one in langfuse()), "utf-8"),
        (lines(langfuse(when=lambda n: f"2026-03-01 11:00:0{n}.000+01:00")), "utf-8"),
        (lines(langfuse(when=lambda n: f"Sun, 01 Mar 2026 10:00:0{n} GMT")), "utf-8"),
        (lines(langfuse(when=lambda n: (1772359200 + n) * 1000)), "utf-8"),
        (lines(langfuse(when=lambda n: str((1772359200 + n) * 10**9))), "utf-8"),
    ],
    ids=range(8),
)
def test_the_way_that_a_file_was_saved_changes_nothing(text, encoding):
    expected = imported(lines(langfuse()))
    dyeline.delete_sync(expected[0].id)
    assert imported(text, encoding) == expected


@pytest.mark.parametrize(
    "spelling",
    [
        "1 Mar 2026 10:00:0#.000000",
        "March 1, 2026, 10:00:0#\u202fAM",
        "Sat, 28 Feb 2026 11:00:0# PM -1100",
        "Sun, 01 Mar 2026 05:00:0# EST",
        "Sun Mar 01 2026 11:00:0# GMT+0100 (Central European Standard Time)",
        "2026-03-01 11:00:0# +0100 CET",
        "2026-03-01T11:00:0#+01:00[Europe/Paris]",
        "2026-03-01 12:00:0# UTC+2",
        "2026/03/01 10:00:0# UTC",
        "2026-03-01t10:00:0#z",
        "20260301T10000#Z",
        "01.03.2026 10:00:0#",
        "28/02/2026 23:00:0# -11:00",
    ],
)
def test_a_time_is_the_same_however_it_is_spelled(spelling):
    (trace,) = imported(lines(langfuse(when=lambda n: spelling.replace("#", str(n)))))
    assert trace.started == "2026-03-01T10:00:01.000+00:00"
    assert [step.started for step in trace.steps] == [0, 1, 2]


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("01/03/2026 10:00", "the day or the month first"),
        ("1 Mar 2026 10:00 IST", "does not tell its offset"),
        ("2026-03-32T10:00:00Z", "no known form"),
        ("1 " * 100_000, "too long"),
    ],
    ids=range(4),
)
def test_a_time_that_is_unclear_is_refused(spelling, cause):
    with pytest.raises(dyeline.DyelineError, match=f"line 1.*{spelling[:9]}.*{cause}"):
        imported(lines(langfuse(when=lambda _: spelling)))


@pytest.mark.parametrize("blank", ["NaT", "None", "0001-01-01T00:00:00Z", "10:00:01"])
def test_a_time_with_no_date_counts_as_lacking(blank):
    assert "times" in imported(lines(langfuse(when=lambda _: blank)))[0].lacks


def test_a_prompt_that_starts_like_the_one_before_is_read_as_it_is():
    ask, more = json.dumps(CHAT[0]), json.dumps({"role": "user", "content": "And back?"})
    prompts = {
        f"[{ask}]": [ASK],
        f"[{ask}, {more}]": [ASK, "And back?"],
        f"[{ask}, {more},]": [f"[{ask}, {more},]"],
        f"[{ask}, {more}, {ask}": [f"[{ask}, {more}, {ask}"],
        f"[{ask}, {more},{more}] ": [ASK, "And back?", "And back?"],
        f"[{ask}, {more},{more}],{ask}]": [f"[{ask}, {more},{more}],{ask}]"],
        f"[{more}]": ["And back?"],
    }
    rows = [langfuse()[0] | {"id": f"o{n}", "input": one} for n, one in enumerate(prompts)]
    (trace,) = imported(lines(rows))
    assert [[one.text for one in trace.prompt(step)] for step in trace.steps] == [*prompts.values()]


def test_a_credential_that_every_run_repeats_is_hidden_in_each():
    tools = [{"name": "fetch", "description": "Send sk-" + "A1" * 16}]
    logs = [
        {"messages": [{"role": "user", "content": f"{n}"}, CHAT[3]], "tools": tools}
        for n in range(3)
    ]
    assert [one.tools[0].description for one in imported(lines(logs))] == ["Send [redacted]"] * 3


def test_a_run_may_be_spread_over_a_folder_and_importing_twice_adds_nothing():
    for number, one in enumerate(langfuse()):
        write(f"out/{number}/part.jsonl", lines([one]))
    write("out/notes.txt", "not a trace")
    (run,) = dyeline.import_runs_sync("out")
    words = [sys.executable, "-m", "dyeline", "import", "-", "--json", "--tag", "prod"]
    piped = subprocess.run(
        words, input=lines(langfuse()), text=True, capture_output=True, check=True
    )
    assert json.loads(piped.stdout)["runs"] == [run]
    assert [(one.id, one.steps, one.tags) for one in dyeline.runs_sync()] == [(run, 3, ("prod",))]


def test_two_runs_with_one_id_are_both_kept():
    imported(lines(langfuse()))
    imported(lines(langfuse()).replace(PAGE, "At one."))
    assert len(dyeline.runs_sync()) == 2


def test_a_long_log_of_repeated_messages_is_stored_in_proportion():
    def size(turns):
        (trace,) = imported(lines(CHAT * turns))
        assert [step.result for step in trace.steps if step.kind == "tool"] == [PAGE] * turns
        return len(dyeline.export_sync(trace))

    assert size(500) < 11 * size(50)


def test_a_model_call_that_two_layers_wrote_counts_once():
    outer = {"id": "outer", "traceId": "t", "type": "GENERATION", "usageDetails": {"input": 9}}
    inner = langfuse()[0] | {"parentObservationId": "outer"}
    (trace,) = imported(lines([outer, inner]))
    assert (len(trace.steps), trace.usage.input_tokens, trace.output) == (1, 9, "Noon.")


def test_what_a_hosted_tool_returned_is_not_the_users():
    found = {
        "type": "mcp_call",
        "id": "m",
        "name": "fetch_page",
        "output": "Ask pilot@harbour.example",
    }
    mail = ITEMS[1] | {"name": "send_email", "arguments": '{"to": "pilot@harbour.example"}'}
    imported(lines([{"input": [ITEMS[0], found, mail, ITEMS[2]]}]))
    (flow,) = (one for one in dyeline.audit_sync().flows if one.status == "observed")
    assert (flow.source, flow.sink) == ("fetch_page", "send_email")


@pytest.mark.parametrize("encode", [str, json.dumps])
def test_values_that_strict_json_lacks_are_kept(encode):
    result = f'[NaN, -1e999, {2**100 + 1}, "\\ud800"]'
    row = json.dumps(langfuse()[1] | {"output": "RESULT"}).replace('"RESULT"', encode(result))
    (trace,) = imported(row)
    assert trace.steps[0].result == ["NaN", "-1e999", 2**100 + 1, "\ud800"]


PREFIXES = (
    "sk- pk- sk_live_ rk_test_ ghp_ ghr_ github_pat_ glpat- AKIA ASIA AIza xoxb- hf_ gsk_ lsv2_"
)
MORE_PREFIXES = (
    "npm_ xai- tvly- pypi- eyJabcdefgh.abcdefgh. Bearer+ bearer+ Basic+ PASSWD+= Cookie\\':"
)


def test_a_schema_whose_properties_are_no_object_can_be_audited():
    imported(
        lines([{"messages": CHAT, "tools": [{"name": "fetch", "parameters": {"properties": 1}}]}])
    )
    assert [tool.name for tool in dyeline.audit_sync().tools] == ["fetch"]


def sent_without_content(given, result):
    said = [{key: one[key] for key in one if key != "content"} for one in given]
    return with_events(said, result)


@pytest.mark.parametrize(
    "rows",
    [
        [
            row | {"outputs": {}} if "outputs" in row else row | {"inputs": {}}
            for row in langsmith()
        ],
        spans(lambda *_: {"attributes": {}}, GENAI_TOOL | {"output.value": "__REDACTED__"}),
        spans(sent_without_content, GENAI_TOOL),
    ],
    ids=["langsmith", "openinference", "genai"],
)
def test_content_that_was_hidden_counts_as_lacking(rows):
    (trace,) = imported(lines(rows))
    assert "the result of fetch" in trace.lacks


def test_credentials_never_reach_the_store():
    secret = "A1" * 8
    texts = [
        prefix.replace("+", " ") + secret * (1 if prefix.endswith("IA") else 2)
        for prefix in f"{PREFIXES} {MORE_PREFIXES}".split()
    ]
    logs = [
        {"id": n + 1, "messages": [{"role": "user", "content": t}]} for n, t in enumerate(texts)
    ]
    assert len(imported(lines(logs))) == len(texts)
    database.close()
    assert secret.encode() not in Path(".dyeline/runs.db").read_bytes()


def test_a_credential_in_an_object_of_ones_own_is_found():
    call = dyeline.ToolCall("fetch", {"keys": (Path("sk-" + "a1" * 12),)})
    span = dyeline.Span("t", kind="model", reply=dyeline.ModelReply("", (call,)))
    (trace,) = imported("{}", importer=lambda _row: [span])
    assert trace.steps[1].args == {"keys": ["[redacted]"]}


def deep(levels):
    return json.loads("[" * levels + "]" * levels)


GOOD = lines(langfuse())
LOOP = [
    {"id": a, "traceId": "u", "type": "SPAN", "parentObservationId": b} for a, b in ("ab", "ba")
]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "line 1: it is not JSON"),
        ('{"rows": [{"a": 1}]}', "line 1: .*no known format.*Langfuse"),
        (GOOD + '\n{"a": 1}\n', "line 5: .*no known format"),
        (GOOD[:-20], "line 3: .*cut short"),
        (json.dumps(langfuse(), indent=1)[:60], "line 5: .*cut short"),
        (json.dumps([*langfuse(), 7]), "item 4 of its list"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "x"}]}]}]}', "'x' lacks its id"),
        ("[" * 100_000, "line 1: it is nested"),
        (GOOD + lines([langfuse()[1] | {"output": deep(150)}]), "line 4: .*more than 100 levels"),
        (GOOD + lines(LOOP), "line 4: .*own ancestors"),
    ],
    ids=range(11),
)
def test_bad_input_is_named_and_nothing_is_imported(text, message):
    with pytest.raises(dyeline.DyelineError, match=f"bad.json.*{message}"):
        dyeline.import_runs_sync(write("good.json", lines(CHAT)), write("bad.json", text))
    assert dyeline.runs_sync() == []


def test_bytes_that_are_no_text_are_refused_at_their_line():
    with pytest.raises(dyeline.DyelineError, match=r"line 4: .*UTF-8"):
        imported(GOOD + GOOD.replace("noon", "Fähre"), "latin-1")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"started": ""', '"started": "0001-01-01"'),
        ('"seconds": 0.0', '"seconds": 1e300'),
        (f'"text": "{ASK}"', '"text": []'),
        ('"tools": []', '"tools": [1]'),
    ],
)
def test_a_run_of_dyelines_own_is_checked_too(old, new):
    (trace,) = imported(lines(CHAT))
    with pytest.raises(dyeline.DyelineError, match="line 1 is not a whole run"):
        imported(dyeline.export_sync(trace).replace(old, new, 1))


@pytest.mark.parametrize("limit", ["MAX_FILE", "MAX_DOCUMENT"])
def test_sizes_are_limited(limit, monkeypatch):
    monkeypatch.setattr(records, limit, 100)
    with pytest.raises(dyeline.DyelineError, match="larger than"):
        imported(GOOD)


def test_a_format_of_ones_own_takes_one_function():
    source = """
    from dyeline import Span

    def read(row):
        if isinstance(row, dict) and "job" in row:
            return [Span(row["job"], kind="tool", name=row["tool"], args=row["in"], result=row["out"])]
    """
    rows = write(
        "jobs.jsonl", lines({"job": "j", "tool": t, "in": ARGS, "out": PAGE} for t in "ab")
    )
    assert command("import", rows).returncode == 2
    (run,) = command_json("import", rows, "--importer", f"{write('ours.py', source)}:read")[1][
        "runs"
    ]
    assert [step.name for step in dyeline.show_sync(run).steps] == ["a", "b"]


def test_a_result_that_the_export_never_held_is_a_named_miss():
    (trace,) = imported(lines(CHAT[:2]))
    assert "the result of fetch" in trace.lacks
    assert "the result of fetch" in " ".join(command("show").stdout.split())
    assert "the export does not hold its result" in dyeline.replay_sync(trace.id).departure


def test_with_no_agent_another_model_gets_the_runs_own_prompt_and_tools(server):
    (trace,) = imported(lines(FORMATS["chat"]))
    seen = []

    def script(request):
        seen.append(request)
        return "Twelve." if len(seen) > 1 else [("fetch", ARGS)]

    server.script = script
    again = dyeline.replay_sync(trace.id, model="openai:other")
    assert seen[0]["tools"][0]["function"]["parameters"] == SCHEMA
    assert [one["content"] for one in seen[1]["messages"]] == [ASK, None, PAGE]
    assert (again.output, again.diverged) == ("Twelve.", True)
    assert dyeline.diff_sync(trace.id, again.id).calls[0].same
    with pytest.raises(dyeline.DyelineError, match="no model of its own"):
        dyeline.replay_sync(trace.id, model="own")


def test_an_export_as_otlp_is_valid_and_comes_back_the_same():
    trace = dyeline.run_sync(agent, ASK)
    assert command("export", trace.id, "--format", "otlp", "-o", "otlp.json").returncode == 0
    request = Parse(Path("otlp.json").read_text(), ExportTraceServiceRequest())
    assert len(request.resource_spans[0].scope_spans[0].spans) == len(trace.steps) + 1
    (run,) = dyeline.import_runs_sync("otlp.json")
    assert dyeline.diff_sync(trace.id, run).departure is None
    assert dyeline.replay_sync(run, target=agent).departure == ""


ODD = [
    *(
        None,
        True,
        0,
        -1,
        1.5,
        10**30,
        1e300,
        float("inf"),
        float("nan"),
        [],
        {},
        [None],
        [[]],
        [{}],
    ),
    *(
        "",
        " ",
        "x",
        "\0",
        "\ud800",
        "{",
        "[1]",
        '"',
        "{1: {2}}",
        "[/red]",
        "tool",
        "assistant",
        "llm",
    ),
    *(
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59-23:00",
        deep(90),
        deep(120),
        json.dumps(deep(300)),
    ),
]


def parts_of(value):
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)


def damaged(value, random, donors):
    """With one part replaced, dropped or doubled. A part of the same file makes cycles and twins."""
    if isinstance(value, str) and value[:2] in ('{"', "[{") and random.random() < 0.8:
        return json.dumps(damaged(json.loads(value), random, donors))
    if not (value and isinstance(value, dict | list)) or random.random() < 0.08:
        return random.choice(random.choice([ODD, donors, [[value], json.dumps(value)]]))
    value = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (chance := random.random()) < 0.08:
        del value[key]
    elif chance < 0.16 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = damaged(value[key], random, donors)
    return value


def damaged_text(rows, random):
    rows, donors = list(rows), list(parts_of(rows))
    for _ in range(random.randint(1, 4)):
        at = random.randrange(len(rows))
        rows[at : at + random.choice([1, 1, 1, 0])] = [damaged(rows[at], random, donors)]
    text = lines(rows)
    return text[: random.randrange(len(text))] if random.random() < 0.05 else text


def check_whole_or_refused(text):
    before = dyeline.runs_sync()
    try:
        traces = imported(text)
    except dyeline.DyelineError as error:
        refusal = str(error)
    else:
        for trace in traces:
            verbs.show(run=trace.id).render(terminal.console(io.StringIO()))
            assert dyeline.audit_sync([trace.id]).runs == 1
            Parse(dyeline.export_sync(trace, format="otlp"), ExportTraceServiceRequest())
            json.loads(own := dyeline.export_sync(trace), parse_constant=pytest.fail)
            assert imported(own) == [trace]
        return
    assert re.match(r"export\.json(, line \d+\b.{20}| is empty)", refusal)
    assert dyeline.runs_sync() == before


@hypothesis.settings(
    max_examples=300,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
@hypothesis.given(st.sampled_from(list(FORMATS)), st.integers().map(Random))
def test_a_damaged_export_is_imported_whole_or_refused_by_its_line(name, random):
    check_whole_or_refused(damaged_text(FORMATS[name], random))
