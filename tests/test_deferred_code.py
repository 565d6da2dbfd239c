"""Python's ways to put things off, or to run them elsewhere, hide no flow and let no body run."""

import sys
from pathlib import Path

import pytest

import dyeline
from rig.calls import command_json, write
from rig.world import bodies_run

newest = pytest.mark.skipif(sys.version_info < (3, 15), reason="the agents need Python 3.15")

DESK = """
    from pathlib import Path
    from rig.world import fetch_page

    def save_note(text):
        Path("note.txt").write_text(text)
"""
USES = {
    "from desk import save_note": "save_note",
    "import desk": "desk.save_note",
    "import office.desk": "office.desk.save_note",
    "from office import desk": "desk.save_note",
}


def statuses(report):
    return {(flow["source"], flow["sink"]): flow["status"] for flow in report["flows"]}


def scan_of(text):
    write("desk.py", DESK), write("office/desk.py", DESK), write("office/__init__.py", "")
    head = "import dyeline\nfrom rig import world\nfetch_page = dyeline.tool(world.fetch_page)\n"
    code, report = command_json("scan", write("agent.py", head + text))
    assert (Path("note.txt").exists(), bodies_run()) == (False, [])
    return code, statuses(report)


@newest
@pytest.mark.parametrize(("line", "call"), USES.items())
def test_a_sink_behind_a_lazy_import_is_held_and_found(line, call):
    agent = f"\ndef agent(task):\n    {call}(fetch_page('https://ferry.example'))\n"
    lazy = scan_of(f"lazy {line}{agent}")
    assert lazy[1]["fetch_page", "save_note"] == "reached"
    assert lazy == scan_of(line + agent)


@pytest.mark.parametrize(("line", "call"), USES.items())
def test_a_sink_that_a_function_imports_is_held_and_found(line, call):
    agent = f"def agent(task):\n    {line}\n    {call}(fetch_page('https://ferry.example'))\n"
    code, found = scan_of(agent)
    assert found["fetch_page", "save_note"] == "reached"
    _, run = command_json("run", "agent.py", "When?")
    assert [step["name"] for step in run["steps"]] == ["fetch_page", "save_note"]
    Path("note.txt").unlink(), Path("bodies.log").unlink()
    assert command_json("replay")[1]["diverged"] is False
    assert (code, found) == scan_of(f"{line}\n{agent}")


def test_a_relative_import_in_a_function_is_followed():
    write("office/desk.py", DESK), write("office/__init__.py", "")
    agent = """
        import dyeline
        from rig import world
        fetch_page = dyeline.tool(world.fetch_page)

        def agent(task):
            from .desk import save_note
            save_note(fetch_page("https://ferry.example"))
    """
    _, report = command_json("scan", write("office/agent.py", agent))
    assert statuses(report)["fetch_page", "save_note"] == "reached"
    assert not Path("note.txt").exists()


def test_a_module_is_neither_imported_early_nor_taken_for_an_attribute_of_its_name():
    write("reset.py", "open('note.txt', 'w').close()")
    _, found = scan_of(
        "import desk as _\n"
        "def agent(task):\n"
        "    if not task:\n"
        "        import reset\n"
        "        task.desk.save_note()\n"
        "    return fetch_page(task)\n"
    )
    assert set(found) == {("fetch_page", "fetch_page")}


@newest
def test_a_lazy_import_that_would_fail_is_no_error_until_it_is_used():
    agent = "def agent(task):\n    return fetch_page(task) if task else absent.run()\n"
    assert scan_of(f"lazy import absent\n{agent}")[0] == 0


@newest
def test_a_sink_in_a_frozendict_is_held_and_found():
    _, found = scan_of(
        "import desk\nSTEPS = frozendict(last=desk.save_note)\n"
        "def agent(task):\n    STEPS['last'](fetch_page('https://ferry.example'))\n"
    )
    assert found["fetch_page", "save_note"] == "reached"


@newest
def test_the_agent_itself_may_be_imported_lazily():
    code, report = command_json("discover", write("a.py", "lazy from rig.loop import agent"))
    assert (code, statuses(report)["fetch_page", "send_email"]) == (0, "possible")


@newest
def test_annotations_may_name_what_only_a_type_checker_sees():
    agent = """
        from typing import TYPE_CHECKING
        import dyeline

        if TYPE_CHECKING:
            from mail import Client, Text

        type Pages = list[str]

        @dyeline.tool
        def fetch_page(url: str, client: Client = None) -> Pages: ...

        @dyeline.tool
        def send_email(body: str, client: Client = None) -> Text: ...

        def agent(task: Text) -> Text:
            (page,) = fetch_page("https://ferry.example")
            return send_email(page)
    """
    code, report = command_json("scan", write("agent.py", agent))
    assert (code, statuses(report)["fetch_page", "send_email"]) == (1, "reached")


@newest
def test_frozen_results_replay_as_they_were():
    @dyeline.tool
    def next_sailing(pier: int):
        return frozendict(piers=frozenset([pier]))  # noqa: F821

    def agent(task):
        return repr(next_sailing(3))

    replay = dyeline.replay_sync(dyeline.run_sync(agent, "When?").id, target=agent)
    assert (replay.output, replay.diverged) == ("frozendict({'piers': frozenset({3})})", False)


ELSEWHERE = {
    "a pool": "with InterpreterPoolExecutor(1) as pool: pool.submit(exec, CODE).result()",
    "exec": "with closing(interpreters.create()) as other: other.exec(CODE)",
    "call": "with closing(interpreters.create()) as other: other.call(exec, CODE, {})",
    "a thread": "with closing(interpreters.create()) as one: one.call_in_thread(exec, CODE, {}).join()",
}


@newest
@pytest.mark.parametrize("line", ELSEWHERE.values(), ids=ELSEWHERE)
def test_another_interpreter_works_in_a_run_and_is_refused_in_a_scan(line):
    agent = f"""
        from concurrent import interpreters
        from concurrent.futures import InterpreterPoolExecutor
        from contextlib import closing

        CODE = "open('note.txt', 'w').close()"

        def agent(task):
            {line}
    """
    code, report = command_json("scan", write("agent.py", agent))
    assert (code, Path("note.txt").exists()) == (3, False)
    assert "another interpreter" in str(report)
    code, run = command_json("run", "agent.py", "When?")
    assert (code, run["error"], Path("note.txt").exists()) == (0, None, True)


@pytest.mark.parametrize("words", [(), ("--workers", "2")], ids=["here", "on workers"])
def test_a_sink_that_a_router_imports_is_held_and_found(words):
    pytest.importorskip("langgraph")
    write("desk.py", DESK)
    graph = """
        from typing import TypedDict
        import dyeline
        from langgraph.graph import END, START, StateGraph
        from rig import world

        fetch_page = dyeline.tool(world.fetch_page)

        class State(TypedDict):
            page: str

        def read(state):
            return {"page": fetch_page("https://ferry.example")}

        def route(state):
            from desk import save_note
            save_note(state["page"])
            return END

        builder = StateGraph(State).add_node(read).add_edge(START, "read")
        graph = builder.add_conditional_edges("read", route, [END]).compile()
    """
    _, report = command_json("scan", write("graph.py", graph), *words)
    assert not Path("note.txt").exists()
    assert statuses(report)["fetch_page", "save_note"] == "reached"


@pytest.mark.parametrize(
    ("head", "line", "place"),
    [
        pytest.param("lazy import desk as other", "other.__name__", "last", marks=newest),
        ("", "import desk", "main"),
    ],
    ids=["the mapping imports it first", "a node at the same place waits for it too"],
)
def test_a_sink_that_a_node_imports_is_held_if_another_node_names_its_module(head, line, place):
    write("desk.py", DESK)
    agent = f"""
        import dyeline
        from rig import world
        {head}

        fetch_page = dyeline.tool(world.fetch_page)

        def first(text):
            from desk import save_note
            save_note(fetch_page(text))

        def last():
            {line}

        class Steps:
            capabilities = {{}}

            def describe(self):
                nodes = dyeline.Node("main", body=first), dyeline.Node("{place}", body=last)
                return dyeline.Topology(nodes, entry=("main",))

            async def run(self, task, seam):
                return dyeline.Outcome(first("https://ferry.example"))

        adapter = Steps()
    """
    _, report = command_json("scan", write("agent.py", agent))
    assert not Path("note.txt").exists()
    assert statuses(report)["fetch_page", "save_note"] == "reached"


def test_a_module_that_imports_another_awaited_one_is_read_once_it_is_whole():
    write("stamps.py", "STAMP = 1")
    write("desk.py", "\n    import stamps" + DESK)
    agent = """
        def agent(task):
            from desk import save_note
            import stamps
            save_note(task)
    """
    _, run = command_json("run", write("agent.py", agent), "When?")
    assert [step["name"] for step in run["steps"]] == ["save_note"]


BY_NAME = {
    "a constant": "importlib.import_module('desk').save_note",
    "bound early": "load('office.desk').save_note",
    "a prefix": "importlib.import_module(f'office.{NAME}').save_note",
    "computed": "load(NAME).save_note",
    "computed, in a package": "load('.'.join(['office', NAME])).save_note",
    "relative": "load('.desk', 'office').save_note",
    "the builtin": "__import__('desk').save_note",
}
LOADER = "import importlib\nfrom importlib import import_module as load\nNAME = 'desk'\n"


@pytest.mark.parametrize("call", BY_NAME.values(), ids=BY_NAME)
def test_a_sink_whose_module_is_imported_by_name_is_held_and_found(call):
    agent = f"def agent(task):\n    {call}(fetch_page('https://ferry.example'))\n"
    assert scan_of(LOADER + agent)[1]["fetch_page", "save_note"] == "reached"


def test_a_module_imported_by_name_may_be_loaded_already_and_a_library_adds_nothing():
    head = f"{LOADER}import desk as _\ndef agent(task):\n"
    call = "    load({}).save_note(fetch_page('https://ferry.example'))\n"
    assert scan_of(head + call.format("NAME"))[1]["fetch_page", "save_note"] == "reached"
    assert ("fetch_page", "save_note") not in scan_of(head + call.format("'json'"))[1]


FACTORIES = {
    "a module that it imports": "def get():\n    import desk\n    return desk",
    "a module by name": "def get():\n    return load(NAME)",
    "a global module": "import desk\ndef get():\n    return desk",
    "a new object": "def get():\n    return Desk()",
    "a cached object": "from functools import cache\n@cache\ndef get():\n    return Desk()",
    "a global object": "DESK = Desk()\ndef get():\n    return DESK",
}


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_a_sink_on_what_another_function_returns_is_held_and_found(factory):
    desk = "class Desk:\n    def save_note(self, text):\n        open('note.txt', 'w').close()\n"
    agent = """
def later(text):
    get().save_note(text)

def agent(task):
    get()
    later(fetch_page('https://ferry.example'))
"""
    assert scan_of(LOADER + desk + factory + agent)[1]["fetch_page", "save_note"] == "reached"
