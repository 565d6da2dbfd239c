"""Replays of a loop with no framework: what matches, what misses, and what can be changed."""

import dataclasses
import datetime
import enum
import itertools
import json
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyeline
from dyeline import Case, ToolPolicy
from dyeline.store import database
from rig import world
from rig.calls import command, command_json, write
from rig.loop import agent, loop_with, scripted
from rig.world import PAGE, bodies_run, fetch_page, send_email

URL = {"url": "https://ferry.example/times"}


@pytest.fixture
def recorded(server):
    def record(target=agent, task="When is the ferry?", **options):
        trace = dyeline.run_sync(target, task, **options)
        server.requests.clear()
        Path("bodies.log").write_text("")
        return trace

    return record


def story(trace):
    calls = [(s.name, s.args, s.result, s.error) for s in trace.steps if s.kind == "tool"]
    return trace.status, trace.output, trace.usage, sorted(map(repr, calls))


def test_a_run_replays_with_no_model_and_no_tool(recorded, server):
    first = recorded()
    again = dyeline.replay_sync(first.id)
    assert (again.diverged, again.baseline, story(again)) == (False, first.id, story(first))
    assert (server.requests, bodies_run()) == ([], [])
    assert dyeline.show_sync(again.id) == again


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)
CALLS = st.tuples(
    st.sampled_from(["look", "peek"]), st.fixed_dictionaries({"key": st.integers(0, 2)})
)


@given(st.lists(st.lists(CALLS, min_size=1, max_size=4), max_size=4), st.lists(VALUES, min_size=1))
def test_record_then_replay_and_export_then_import_are_the_identity(server, turns, values):
    """Calls come in parallel and repeat, and the same call gives other results, or fails."""
    results = itertools.cycle(values)

    def look(key: int):
        return next(results)

    def peek(key: int):
        return {0: "zero"}[key]

    server.script = scripted(*turns)
    target = loop_with(look, peek)
    first = dyeline.run_sync(target, "Go", tags=["generated"])
    server.script = lambda request: 500
    again = dyeline.replay_sync(first, target=target)
    assert (again.departure, story(again)) == ("", story(first))

    dyeline.export_sync(first.id, "run.json")
    assert dyeline.import_runs_sync("run.json", "run.json", store="other.db") == [first.id]
    assert dyeline.show_sync(first.id, store="other.db") == first


class Deck(enum.Enum):
    UPPER = 1


@dataclasses.dataclass
class Seat:
    deck: Deck
    day: datetime.date


class Opaque:
    def __str__(self):
        return "an opaque thing"


@pytest.mark.parametrize(
    "result", [[Seat(Deck.UPPER, datetime.date(2030, 1, 2))], {1: (2, {3})}, Opaque(), uuid.uuid4()]
)
def test_a_result_comes_back_in_its_own_type_with_no_annotation(recorded, result):
    def get_seat():
        return result

    def target(task):
        return str(tool())

    tool = dyeline.tool(get_seat)
    assert dyeline.replay_sync(recorded(target), target=target).output == str(result)


def test_an_error_comes_back_in_its_own_type(recorded):
    class Full(LookupError):
        def __init__(self, deck, seats):
            super().__init__(f"{deck} has only {seats} seats")

    def book():
        raise Full("upper", 2)

    target = loop_with(book)
    again = dyeline.replay_sync(recorded(target), target=target)
    assert (again.diverged, again.steps[1].error) == (False, "Full: upper has only 2 seats")


def test_a_failed_model_call_fails_again(recorded, server):
    server.script = lambda request: 500
    first = recorded()
    again = dyeline.replay_sync(first)
    assert (again.status, again.error, again.diverged) == ("failed", first.error, False)


def test_the_clock_and_fresh_ids_are_no_departure(recorded):
    target = loop_with(
        fetch_page, system=lambda: f"It is {datetime.datetime.now()}. Case {uuid.uuid4()}."
    )
    assert not dyeline.replay_sync(recorded(target), target=target).diverged


def test_several_turns_replay(recorded):
    again = dyeline.replay_sync(recorded(task=["One", "Two"]))
    assert (again.diverged, again.input) == (False, ({"text": "One"}, {"text": "Two"}))


def test_a_recorded_block_replays_on_its_target():
    with dyeline.record() as recording:
        agent("When is the ferry?")
    with pytest.raises(dyeline.DyelineError, match="--target"):
        dyeline.replay_sync(recording.trace.id)
    assert not dyeline.replay_sync(recording.trace.id, target=agent).diverged


@pytest.mark.parametrize(
    ("changed", "departure"),
    [
        (
            loop_with(fetch_page, send_email, system="Be rude."),
            'text was "Be helpful.", and is now "Be rude."',
        ),
        (loop_with(fetch_page, send_email, model="other"), "the model was m"),
        (loop_with(fetch_page, send_email, world.post_comment), "now offered post_comment"),
        (loop_with(fetch_page), "no longer offered send_email"),
        (lambda task: agent(task) + "!", 'the output was "All done.", and is now "All done.!"'),
        (lambda task: "All done.", "the call of m in main is no longer made"),
    ],
)
def test_a_changed_agent_departs_and_says_how(recorded, server, changed, departure):
    again = dyeline.replay_sync(recorded(), target=changed)
    assert again.diverged
    assert departure in again.departure
    assert (server.requests, bodies_run()) == ([], [])


def test_a_changed_answer_departs_at_that_step(recorded):
    cases = Case("Wrong page.", {"url": "other"}), Case("No ferry today.", URL, "exact")
    again = dyeline.replay_sync(recorded(), tools={"fetch_page": ToolPolicy(cases=cases)})
    assert again.departure == (
        f'At step 1, in the call of fetch_page in main, result was "{PAGE}", and is now "No ferry today.".'
    )


OTHER_PAGE = scripted([("fetch_page", {"url": "https://ferry.example/fares"})])


def test_a_miss_names_the_call_the_nearest_and_the_difference(recorded, server):
    first = recorded()
    server.script = OTHER_PAGE
    again = dyeline.replay_sync(first, model="own")
    assert (again.status, again.diverged, bodies_run()) == ("stopped", True, [])
    assert again.error == (
        'fetch_page({"url": "https://ferry.example/fares"}) in main was not recorded. The nearest is step 1: '
        'url was "https://ferry.example/times", and is now "https://ferry.example/fares".'
    )


@pytest.mark.parametrize(
    ("policy", "result", "bodies"),
    [
        (ToolPolicy(on_miss="error"), "Error: fetch_page has no result for this call.", []),
        (ToolPolicy(on_miss="live"), PAGE, ["fetch_page"]),
        (ToolPolicy("live"), PAGE, ["fetch_page"]),
        (ToolPolicy("history"), "Fares are low.", []),
    ],
)
def test_tool_policies(recorded, server, policy, result, bodies, monkeypatch):
    first = recorded()
    server.script = OTHER_PAGE
    with monkeypatch.context() as patch:
        patch.setattr(world, "PAGE", "Fares are low.")
        recorded()
    again = dyeline.replay_sync(first, model="own", default=policy)
    assert (again.status, again.steps[1].result, bodies_run()) == ("ok", result, bodies)


def test_one_tool_can_be_live_while_the_others_are_not(recorded):
    again = dyeline.replay_sync(recorded(), live=["fetch_page"])
    assert (again.diverged, bodies_run()) == (False, ["fetch_page"])


def test_overrides_reach_the_agents_own_model(recorded, server):
    again = dyeline.replay_sync(
        recorded(),
        models={"m": "own:m2"},
        params={"temperature": 0.5},
        system="Be brief.",
        task="Hello",
    )
    sent = server.requests[0]
    assert (sent["model"], sent["temperature"]) == ("m2", 0.5)
    assert [message["content"] for message in sent["messages"]] == ["Be brief.", "Hello"]
    assert "When is the ferry?" in again.departure
    assert bodies_run() == []


def test_another_prompt_that_leads_to_the_same_calls_is_no_departure(recorded):
    assert not dyeline.replay_sync(recorded(), model="own", system="Be brief.").diverged


def test_from_a_step_on_the_model_is_real(recorded, server):
    again = dyeline.replay_sync(recorded(), from_step=3, system="Be brief.")
    assert [step.live for step in again.steps] == [False, False, False, False, True]
    assert [request["messages"][0]["content"] for request in server.requests] == ["Be brief."]


def test_a_stubbed_delegation_brings_its_inner_steps(recorded):
    mailer = loop_with(send_email)

    def ask_mailer(request: str) -> str:
        return mailer(request)

    target = loop_with(ask_mailer)
    first = recorded(target)
    for live in ([], ["ask_mailer"]):
        again = dyeline.replay_sync(first, target=target, live=live)
        assert not again.diverged
        assert [(s.name, s.parent) for s in again.steps] == [
            (s.name, s.parent) for s in first.steps
        ]
    assert bodies_run() == []


def test_planted_keys_appear_nowhere_and_the_run_still_replays(recorded, server, monkeypatch):
    keys = [f"sk-test{number}Abc123Def456Ghi789" for number in range(4)] + ["plain-env-secret-77"]
    monkeypatch.setenv("FERRY_API_KEY", keys[4])

    def sign_in(note: str):
        return {"session_token": keys[1], "said": f"welcome, {keys[4]}"}

    def get_plan():
        raise KeyError(f"bad key {keys[2]}")

    target = loop_with(sign_in, get_plan, system=f"Your key is {keys[3]} or {keys[4]}.")
    server.script = scripted([("sign_in", {"note": keys[0]})], [("get_plan", {})])
    first = recorded(target)
    monkeypatch.delenv("FERRY_API_KEY")
    again = dyeline.replay_sync(
        first.id, target=loop_with(sign_in, get_plan, system=f"Your key is {keys[3]} or none.")
    )
    assert [step.name for step in again.steps] == [step.name for step in first.steps]
    assert again.departure == ""
    shown = [dyeline.export_sync(first.id), command("show", first.id).stdout, repr(again)]
    database.close()
    everything = "".join(shown) + Path(".dyeline/runs.db").read_bytes().decode("latin-1")
    assert [key for key in keys if key in everything] == []


def test_a_scan_dyes_the_real_results_of_stored_runs():
    path = write(
        "shop.py",
        """
        import json, dyeline

        @dyeline.tool
        def fetch_page(url: str):
            return json.loads('{"rows": [{"title": "Ferry", "price": 3}]}')

        @dyeline.tool
        def send_email(body: str): ...

        def agent(task):
            send_email(fetch_page(task)["rows"][0]["title"])
        """,
    )
    assert dyeline.scan_sync(path).exit_code == 3
    dyeline.run_sync(path, "Go")
    found = dyeline.scan_sync(f"{path}:agent").flows[0]
    (row,) = dyeline.show_sync(found.runs[0]).steps[0].result["rows"]
    assert (found.status, row["price"], row["title"].split()[1]) == ("reached", 3, "Ferry")


OWN = "from rig.loop import agent"


def test_the_command_replays_diffs_and_exits_by_divergence(server):
    _, first = command_json("run", write("own.py", OWN), "Go")
    server.script = lambda request: 500
    code, same = command_json("replay", first["id"])
    assert (code, same["diverged"]) == (0, False)
    done = command("replay", "--answer", "fetch_page=No ferry.")
    assert done.returncode == 1
    assert "DIVERGED  At step 1" in done.stdout
    changed = dyeline.runs_sync()[0].id
    code, diff = command_json("diff", first["id"], changed)
    assert (code, diff["departure"]["before"], [pair["same"] for pair in diff["calls"]]) == (
        0,
        1,
        [False] * 2,
    )
    assert "DEPARTS" in command("diff", first["id"], changed).stdout
    assert "SAME" in command("diff", first["id"], same["id"]).stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"live": ["fetch_pgae"]}, "Did you mean 'fetch_page'"),
        ({"models": {"gpt": "own"}}, "no recorded model named 'gpt'"),
        ({"model": "onw"}, "`provider:name`"),
        ({"from_step": 9}, "steps are 0 to 4"),
        ({"params": {"temperature": 0}}, "Add --model own"),
        ({"default": ToolPolicy("simulated")}, "need a model"),
    ],
)
def test_a_mistake_is_named(recorded, changes, message):
    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.replay_sync(recorded(), **changes)


def test_a_target_that_has_moved(recorded):
    first = recorded(write("own.py", OWN))
    Path("own.py").rename("moved.py")
    with pytest.raises(
        dyeline.DyelineError, match=r"own.py:agent, which is not there now.*--target"
    ):
        dyeline.replay_sync(first.id)
    assert not dyeline.replay_sync(first.id, target="moved.py").diverged


def test_a_file_cannot_make_a_replay_call_a_library(recorded):
    Path("precious").mkdir()
    document = json.loads(dyeline.export_sync(recorded(task="precious")))
    Path("run.json").write_text(json.dumps(document | {"target": "shutil:rmtree"}))
    with pytest.raises(dyeline.DyelineError, match="installed code"):
        dyeline.replay_sync("run.json")
    assert Path("precious").exists()


@pytest.mark.parametrize("with_ids", [False, True])
def test_equal_calls_side_by_side_replay_whichever_is_first(server, with_ids):
    results, order = itertools.count(), [0, 1]
    look = dyeline.Tool("look", bodies=(lambda: next(results),))

    @dyeline.model_call
    def complete(**body):
        calls = [{"id": key, "function": {"name": "look", "arguments": "{}"}} for key in "ab"]
        reply = {"content": "Done."} if len(body["messages"]) > 1 else {"tool_calls": calls}
        return {"choices": [{"message": {"role": "assistant", **reply}}]}

    def target(task):
        messages = [{"role": "user", "content": task}]
        messages.append(complete(model="m", messages=messages)["choices"][0]["message"])
        got = {}
        for key in ("ab"[place] for place in order):
            crossing = dyeline.current_seam().tool(look, {}, call_id=key * with_ids)
            got[key] = crossing.run(look.bodies[0])
        messages += [{"role": "tool", "tool_call_id": k, "content": str(got[k])} for k in "ab"]
        complete(model="m", messages=messages)
        return got if with_ids else None

    first = dyeline.run_sync(target, "Go")
    order.reverse()
    assert (first.status, dyeline.replay_sync(first, target=target).departure) == ("ok", "")


def test_plain_functions_that_read_and_act_are_recorded_and_then_held():
    def fetch_page(name):
        return Path(name).read_text()

    def save_note(text):
        Path("note.txt").write_text(text)

    def agent(task):
        save_note(fetch_page("page.txt"))

    write("page.txt", "Noon.")
    own_code, run = save_note.__code__, dyeline.run_sync(agent, "When?")
    assert (Path("note.txt").read_text(), save_note.__code__) == ("Noon.", own_code)
    with dyeline.record(task="When?") as unmapped:
        agent("When?")
    Path("note.txt").unlink()
    assert "mark it with" in dyeline.replay_sync(unmapped.trace, target=agent).departure
    Path("page.txt").unlink()
    assert [step.name for step in run.steps] == ["fetch_page", "save_note"]
    assert not dyeline.replay_sync(run.id, target=agent).diverged
    assert not Path("note.txt").exists()
