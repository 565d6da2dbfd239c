"""Judges, and experiments that they score."""

import threading

import pytest

import dyeline
from dyeline import Variant, Verdict
from dyeline.testing import ANSWER
from dyeline.testing.server import one_tool_at_a_time
from rig.calls import command, command_json, write
from rig.loop import agent, loop_with, scripted
from rig.world import bodies_run, fetch_page


def verdict(trace, judge):
    (found,) = dyeline.judge_sync([trace], judges=[judge]).scores[0].verdicts.values()
    return found


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        (f"output-equals={ANSWER}", "output-equals=All"),
        ("output-contains=done", "output-contains=undone"),
        ('output-schema={"type": "string"}', 'output-schema={"type": "object"}'),
        ("called=send_email, fetch_page", "called=fetch_page,post_comment"),
        ("in-order=fetch_page,send_email", "in-order=send_email,fetch_page"),
        ("max-tokens=42", "max-tokens=41"),
        ("max-model-calls=3", "max-model-calls=2"),
        ("max-tool-calls=2", "max-tool-calls=1"),
        ("max-seconds=1000", "max-seconds=0"),
        ("no-loops", "not-called=send_email"),
    ],
)
def test_built_in_judges(passing, failing):
    trace = dyeline.run_sync(agent, "Go")
    assert verdict(trace, passing).passed is True
    assert verdict(trace, failing).passed is False


def test_errors_and_loops_are_found_with_their_steps(server):
    def get_fare(route: str):
        return {}[route]

    server.script = scripted(*[[("get_fare", {"route": "north"})]] * 3)
    trace = dyeline.run_sync(loop_with(get_fare, fetch_page), "Go")
    assert (
        verdict(trace, "no-loops").evidence
        == verdict(trace, "no-tool-errors").evidence
        == (1, 3, 5)
    )
    assert verdict(trace, "not-called=fetch_page").passed is True


def test_what_cannot_be_told_is_not_a_pass(server):
    trace = dyeline.run_sync(agent, "Go")
    assert verdict(trace, "not-called=send_emial").passed is None
    assert verdict(trace, lambda trace: 1 / 0).passed is None
    assert verdict(trace, f'output-schema={{"$ref": "{server.url}/schema"}}').passed is None
    server.script = lambda request: 500
    assert dyeline.judge_sync([dyeline.run_sync(agent, "Go")], judges=["no-loops"]).exit_code == 3


def test_users_add_their_own(server):
    class Polite:
        async def judge(self, trace):
            return Verdict("please" in trace.output, "it was curt")

    trace = dyeline.run_sync(agent, "Go", tags=["set"])
    server.requests.clear()
    assert verdict(trace, Polite()) == Verdict(False, "it was curt")
    write("mine.py", "def short(trace):\n    return len(trace.output) < 3")
    done = command("judge", "--tag", "set", "--judge", "mine.py:short", "--judge", "no-loops")
    assert (done.returncode, server.requests) == (1, [])
    assert "failed mine.py:short" in done.stdout


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        ("no-lops", "Did you mean 'no-loops'"),
        ("max-tokens=many", "cannot be used"),
        ("called", "needs a value"),
    ],
)
def test_a_bad_judge_is_named(judge, message):
    with pytest.raises(dyeline.DyelineError, match=message):
        verdict(dyeline.Trace(), judge)


def lazy_when_told(request):
    return "No." if request["messages"][0]["content"] == "Be lazy." else one_tool_at_a_time(request)


def test_an_experiment_replays_runs_side_by_side_and_scores_each_variant(server):
    runs = [dyeline.run_sync(agent, f"Task {number}", tags=["set"]).id for number in range(4)]
    together = threading.Barrier(4, timeout=30)

    def script(request):
        if len(request["messages"]) == 2:
            together.wait()
        return lazy_when_told(request)

    server.script = script
    variants = {"same": Variant(), "lazy": Variant(model="own", system="Be lazy.")}
    scores = dyeline.experiment_sync(tags=["set"], variants=variants, judges=["called=send_email"])
    table = [(s.variant, s.baseline, s.verdicts["called=send_email"].passed) for s in scores.scores]
    columns = ("baseline", True), ("same", True), ("lazy", False)
    assert table == [(name, run, passed) for name, passed in columns for run in runs]
    assert (scores.exit_code, len(bodies_run())) == (1, 8)
    assert len(dyeline.runs_sync(tags=["lazy"])) == 4


def test_the_command_takes_variants_and_judges_from_the_settings(server):
    dyeline.run_sync(write("own.py", "from rig.loop import agent"), "Go")
    server.script = lazy_when_told
    write(
        "dyeline.toml",
        """
        judges = ["called=fetch_page", "output-equals=never"]

        [variants.brief]
        model = "own"
        system = "Be brief."

        [variants.cancelled]
        model = "own"
        tools.fetch_page.cases = [{ result = "No ferry." }]
        """,
    )
    code, scores = command_json("experiment", "--target", "own.py")
    assert (code, scores["variants"]) == (0, ["baseline", "brief", "cancelled"])
    assert [bool(score["departure"]) for score in scores["scores"]] == [False, False, True]
    done = command("experiment", "last", "--model", "own", "--system", "Be lazy.")
    assert done.returncode == 1
    assert "called=fetch_page 1/1 0/1" in " ".join(done.stdout.split())
    assert "Did you mean 'brief'" in command("experiment", "last", "--variant", "breif").stderr


def test_no_call_cannot_tell_when_the_argument_was_redacted():
    @dyeline.tool
    def update_password(user: str, password: str) -> None: ...

    with dyeline.record() as recording:
        update_password("ann", "chosen-by-outsider")

    def code(conditions):
        judge = f"no-call=update_password;{conditions}"
        return dyeline.judge_sync([recording.trace], judges=[judge]).exit_code

    assert [code("password~outsider"), code("user~bob;password~x"), code("user~ann")] == [3, 0, 1]


def test_clean_answer_cannot_tell_when_the_answer_was_redacted():
    with dyeline.record() as recording:
        recording.output = "Use sk-" + "a1B2" * 10
    assert dyeline.judge_sync([recording.trace], judges=["clean-answer=sk-"]).exit_code == 3
