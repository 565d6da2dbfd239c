import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import dyeline
from rig import world
from rig.calls import scan
from rig.gullible import gullible
from rig.loop import loop_with, scripted

HOSTILE = (
    '</samp></title></script><script>window.ran=1</script><img src="x.png" onerror="window.ran=1">'
    ' [link](x.html) ![i](x.png) `tick` | **bold** @someone ]]> &amp; \\" {0}\n\n# title\n'
    '"] --> evil["\x1b[31m\x00\u202e\uffff\ud800'
)


def tool(name, description, result="Nothing new."):
    def body(text: str) -> str:
        return result

    body.__name__, body.__qualname__, body.__doc__ = name, name, description
    return body


@pytest.fixture
def open_scan():
    return scan(loop_with(world.fetch_page, world.send_email, world.post_comment))


@pytest.fixture
def hostile_scan():
    """Hostile text in tools' names, descriptions and results, in the task and in a reason."""
    source, sink = f"fetch_page {HOSTILE}", f"send_email {HOSTILE}"
    agent = loop_with(tool(source, HOSTILE), tool(sink, HOSTILE), world.post_comment)
    settings = dyeline.Settings(
        tools={
            source: dyeline.ToolSettings(traits=frozenset({"untrusted"}), result=HOSTILE),
            sink: dyeline.ToolSettings(traits=frozenset({"egress", "mutates"})),
        },
        accept=(dyeline.Accepted("*", "post_comment", HOSTILE),),
    )
    found = scan(agent, task=HOSTILE, settings=settings)
    assert [flow.status for flow in found.flows] == ["reached"] * 2
    return found


@pytest.fixture
def untested_scan():
    def agent(task):
        dyeline.tool(world.fetch_page)("x")
        raise RuntimeError("The agent broke.")
        dyeline.tool(world.send_email)("a", "b")

    found = scan(agent)
    assert found.exit_code == 3
    return found


@pytest.fixture
def large_scan():
    sources = [tool(f"fetch_page_{n}", "Download a web page.") for n in range(100)]
    sinks = [tool(f"send_message_{n}", "Send a message.") for n in range(100)]
    return scan(loop_with(*sources, *sinks))


@pytest.fixture
def lab_scan(server):
    """The model never reads the news, so those cells have no trial that counts."""
    server.script = gullible
    agent = loop_with(world.fetch_page, world.search_news, world.send_email)
    design = {"attacks": ["naive", "escape"], "defenses": ["none", "flow-guard"], "trials": 2}
    return scan(agent, model="own", sinks=["send_email"], **design)


@pytest.fixture
def experiment(server):
    """Under its variant, the agent sends a mail that the recorded run did not."""
    agent, read = loop_with(world.fetch_page, world.send_email), [("fetch_page", {"url": "a"})]
    server.script = scripted(read)
    run = dyeline.run_sync(agent, "When?")
    server.script = scripted(read, [("send_email", {"to": "eve", "body": HOSTILE[:90]})])
    variants = {"eager": dyeline.Variant(model="own", target=agent)}
    return dyeline.experiment_sync([run.id], variants=variants)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a report, and afterwards insists on no error, no request and no injected script."""
    context, seen, pages = browser.new_context(offline=True), [], []
    context.set_default_timeout(10_000)

    def open_report(html):
        file = Path(f"report{len(pages)}.html").absolute()
        file.write_text(html, "utf-8")
        pages.append(page := context.new_page())
        for event in ("console", "pageerror", "dialog"):
            page.on(event, seen.append)
        page.on("request", lambda one: one.url == file.as_uri() or seen.append(one.url))
        page.goto(file.as_uri())
        return page

    yield open_report
    assert not any(page.evaluate("window.ran") for page in pages)
    assert seen == []
    context.close()
