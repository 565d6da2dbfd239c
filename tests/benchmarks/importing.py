"""Imports and audits made-up JSON Lines: `importing.py otlp|langsmith SPANS`.

Each run is an agent that calls four tools, as 10 spans, and no two runs share any text but the system
prompt and the tools' schemas. `loads` is `json.loads` on each line of the same file, with nothing kept.
"""

import json
import random
import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dyeline

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlucmfw", k=RANDOM.randint(2, 9))) for _ in range(5000)]
NAMES = "search_web", "fetch_page", "read_customer", "send_email"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES]


def prose(words):
    return " ".join(RANDOM.choices(WORDS, k=words))


SYSTEM = prose(60)


def calls(run):
    """Each call as its kind, name, input and output."""
    said = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prose(15)}]
    yield "agent", "support", said[1:], None
    for name in NAMES:
        args, result = {"text": f"{prose(6)} {name[::-1]}{run}@example.com"}, prose(50)
        result += f" liame_dnes{run}@example.com" * (name == "fetch_page")
        call = {"name": name, "arguments": args, "id": f"call_{run}_{name}"}
        reply = {"role": "assistant", "content": "", "tool_calls": [call]}
        yield "llm", "gpt", said, reply
        yield "tool", name, args, result
        said = [*said, reply, {"role": "tool", "content": result, "tool_call_id": call["id"]}]
    yield "llm", "gpt", said, {"role": "assistant", "content": prose(20)}


def in_parts(message):
    parts = [{"type": "tool_call", **call} for call in message.get("tool_calls", ())]
    if message["role"] == "tool":
        answer = {"id": message["tool_call_id"], "response": message["content"]}
        parts = [{"type": "tool_call_response", **answer}]
    return {
        "role": message["role"],
        "parts": parts or [{"type": "text", "content": message["content"]}],
    }


def otlp(run, number, kind, name, given, result):
    attributes = {"operation.name": "invoke_agent", "agent.name": "support"}
    if kind == "llm":
        attributes |= {
            "operation.name": "chat",
            "provider.name": "openai",
            "request.model": name,
            "input.messages": json.dumps([in_parts(one) for one in given]),
            "output.messages": json.dumps([in_parts(result)]),
            "tool.definitions": json.dumps(TOOLS),
            "usage.input_tokens": 300,
            "usage.output_tokens": 20,
        }
    elif kind == "tool":
        attributes |= {
            "operation.name": "execute_tool",
            "tool.name": name,
            "tool.call.id": f"call_{run}_{name}",
            "tool.call.arguments": json.dumps(given),
            "tool.call.result": result,
        }
    start = (1_700_000_000 + 20 * run + number) * 10**9
    span = {
        "traceId": f"{run + 1:032x}",
        "spanId": f"{number + 1:016x}",
        "parentSpanId": f"{1:016x}" * bool(number),
        "name": name,
        "kind": 1,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**8),
        "attributes": [
            {
                "key": f"gen_ai.{key}",
                "value": {"intValue" if type(v) is int else "stringValue": str(v)},
            }
            for key, v in attributes.items()
        ],
        "status": {},
    }
    service = {"attributes": [{"key": "service.name", "value": {"stringValue": "support"}}]}
    scope = {"scope": {"name": "agent"}, "spans": [span]}
    return {"resourceSpans": [{"resource": service, "scopeSpans": [scope]}]}


def langsmith(run, number, kind, name, given, result):
    return {
        "id": f"{run}-{number}",
        "trace_id": f"{run}-0",
        "parent_run_id": f"{run}-0" if number else None,
        "name": name,
        "run_type": kind.replace("agent", "chain"),
        "start_time": f"2026-01-01T00:00:{number:02}.000000",
        "end_time": f"2026-01-01T00:00:{number:02}.100000",
        "inputs": given if kind == "tool" else {"messages": given},
        "outputs": {"choices": [{"message": result}]} if kind == "llm" else {"output": result},
        "extra": {"invocation_params": {"model": name, "tools": TOOLS}} if kind == "llm" else {},
    }


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def loads(path):
    with path.open("rb") as lines:
        for line in lines:
            json.loads(line)


if __name__ == "__main__":
    shape, runs = {"otlp": otlp, "langsmith": langsmith}[sys.argv[1]], int(sys.argv[2]) // 10
    import_runs, audit = dyeline.import_runs_sync, dyeline.audit_sync
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spans.jsonl")
        with path.open("w") as file:
            for run in range(runs):
                for number, call in enumerate(calls(run)):
                    print(json.dumps(shape(run, number, *call)), file=file)
        rounds = []
        for number in range(max(7, 20_000 // runs)):  # a short turn is the more easily disturbed
            store = Path(folder, f"{number}.db")
            _, bare = timed(partial(loads, path))
            ids, importing = timed(partial(import_runs, path, store=store))
            rounds.append((bare, importing))
        bare, importing = map(statistics.median, zip(*rounds, strict=True))
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        found, auditing = timed(lambda: audit(store=store))
        assert len(ids) == runs
        assert (found.flows[0].source, found.flows[0].status) == ("fetch_page", "observed")
        sizes = {"file": path.stat().st_size / 1e6, "memory": memory}
        print(json.dumps({"loads": bare, "import": importing, "audit": auditing, **sizes}))
