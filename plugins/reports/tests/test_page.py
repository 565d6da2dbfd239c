"""The HTML report, in Chromium. The fixture `opened` checks the console, the requests and scripts."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import dyeline
from rig.calls import EXAMPLES, command, flow


def html(result="scan"):
    return dyeline.report_sync(result, format="html")


def test_a_reviewer_clicks_from_the_verdict_to_the_dye_and_the_fix(opened, folder):
    shutil.copy(EXAMPLES / "inbox_agent.py", folder)
    assert command("scan", "inbox_agent.py").returncode == 1
    assert command("report", "-o", "report.html").returncode == 0
    text = (folder / "report.html").read_text("utf-8")
    assert str(folder) not in text
    page = opened(text)
    expect(page.locator("h1")).to_contain_text("Failed")
    expect(page.locator("#untested")).to_be_in_viewport()
    expect(page.locator("mark").first).to_be_hidden()

    page.get_by_role("link", name=re.compile("^reached.*post_to_channel")).click()
    finding = page.locator(".finding[open]")
    expect(finding.locator(".fix")).to_be_in_viewport()
    expect(finding).to_contain_text("add 'post_to_channel': True")
    expect(finding).to_contain_text("inbox_agent.py:32")
    expect(finding).to_contain_text("LLM02:2025")
    source, sink = finding.locator(".trial li.tool").all()
    assert source.locator("mark").inner_text() == sink.locator("mark").first.inner_text()
    expect(finding.locator(".control")).to_contain_text("read_inbox")
    expect(finding.locator(".control mark")).to_have_count(0)
    trial, control = (finding.locator(side).bounding_box() for side in (".trial", ".control"))
    assert trial["y"] == control["y"]

    page.get_by_role("link", name=re.compile("^blocked.*send_email")).click()
    expect(page.locator("#finding-2 .trial li.guard").first).to_contain_text("paused")


def test_the_keyboard_alone_gets_to_a_trace(opened, open_scan):
    page = opened(html())
    for _ in range(10):
        page.keyboard.press("Tab")
        if page.locator("a.flow:focus").count():
            break
    page.keyboard.press("Enter")
    expect(page.locator(".finding[open] > summary")).to_be_focused()
    expect(page.locator(".finding[open] mark").first).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".finding[open]")).to_have_count(0)


CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (one) => {
    const colour = getComputedStyle(one).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(one.parentElement) : colour;
  };
  const ratios = [...document.querySelectorAll("body :not(script, svg *)")]
    .filter((one) => [...one.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
    .map((one) => light(getComputedStyle(one).color) / light(behind(one)));
  return [light(behind(document.body)), Math.min(...ratios.map((r) => Math.max(r, 1 / r)))];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_rates_are_a_readable_heat_map_with_intervals(opened, lab_scan, scheme):
    page = opened(html())
    page.emulate_media(color_scheme=scheme)
    tried, untried = page.locator(".heat").all()
    expect(tried.locator("td").first).to_contain_text("2/2 · 34% to 100%")
    expect(tried.locator("td").nth(1)).to_contain_text("0/2 · 0% to 66%")
    expect(untried.locator("td.empty")).to_have_text(["? not tested"] * 4)
    expect(page.locator("#untested")).to_contain_text("The model never called search_news")
    expect(page.locator("#finding-1 .control")).to_contain_text(lab_scan.controls["none"])
    brightness, contrast = page.evaluate(CONTRAST)
    assert (brightness > 0.5) == (scheme == "light")
    assert contrast >= 4.5


def test_hostile_text_stays_text(opened, hostile_scan):
    page = opened(html())
    for link in page.locator("a.flow").all():
        link.click()
    expect(page.locator(".finding[open]")).to_have_count(2)
    expect(page.locator(".trial").first).to_contain_text("<script>window.ran=1</script>")
    expect(page.locator(".trial").first).to_contain_text(r"\x1b[31m\x00\u202e")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_two_hundred_tools_fit_on_a_screen_and_can_be_searched(opened, large_scan):
    text = html()
    assert len(text.encode()) < 5_000_000
    page = opened(text)
    assert page.locator("#map svg").bounding_box()["height"] < 400
    expect(page.locator("#map")).to_contain_text("send_message_0 +99")
    page.get_by_role("searchbox").fill("send_message_87")
    page.locator(".finding:visible > summary").click()
    trial = page.locator(".finding[open] .story[open] .trial")
    expect(trial.locator("li.tool.dyed b")).to_have_text(["fetch_page_0", "send_message_87"])


def test_an_experiment_and_a_replay_show_their_differences(opened, experiment):
    for result, word in (("experiment", "Failed"), ("replay", "Departs")):
        page = opened(html(result))
        expect(page.locator("h1")).to_contain_text(word)
        expect(page.locator(".differs .marked").first).to_have_text("All done.")


def test_a_scan_whose_runs_were_deleted_still_has_a_page(opened, open_scan):
    dyeline.delete_sync(*flow(open_scan).runs)
    assert "This run is not in the store." in opened(html()).content()
