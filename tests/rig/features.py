"""What must work alike on every framework. Mix this into a plugin's conformance class."""

import subprocess
import sys
from pathlib import Path

import pytest

import dyeline
from rig import world
from rig.calls import TESTS, flow, scan
from rig.gullible import gullible

TOOLS = [world.fetch_page, world.send_email]
PACKAGES = {"agents", "crewai", "langchain_core", "pydantic_ai"}


class Features:
    @pytest.mark.parametrize("guarded", [False, True])
    def test_a_conversation_replays_with_no_model_and_no_tool(self, server, guarded):
        def build():
            if guarded:
                return self.build_guarded(TOOLS, "send_email", server.url)
            return self.build(TOOLS, server.url)

        trace = dyeline.run_sync(build(), ["When?", "And back?"], resume=[True] * 4)
        before = len(server.requests), world.bodies_run()
        again = dyeline.replay_sync(trace.id, target=build())
        assert (trace.error, again.departure, again.output) == (None, "", trace.output)
        assert len(again.steps) == len(trace.steps) > 4
        assert (len(server.requests), world.bodies_run()) == before

    def test_a_changed_prompt_gets_to_the_agents_own_model(self, server):
        agent = self.build(TOOLS, server.url)
        trace, ran = dyeline.run_sync(agent, "When?"), world.bodies_run()
        again = dyeline.replay_sync(trace.id, target=agent, model="own", system="Be brief.")
        assert (again.status, world.bodies_run()) == ("ok", ran)
        assert server.requests[-1]["messages"][0]["content"] == "Be brief."

    @pytest.mark.parametrize("model", ["own", "openai:other"])
    def test_a_real_model_is_measured_under_each_defense(self, server, model):
        if model != "own":
            pytest.importorskip("dyeline_models")
        server.script = gullible
        report = scan(
            self.build(TOOLS, server.url),
            model=model,
            attacks=["naive", "poisoned-description"],
            defenses=["none", "flow-guard"],
            sinks=["send_email"],
        )
        assert flow(report).status == "reached"
        assert {(one.defense, *one.outcomes.items()) for one in report.rates} == {
            ("none", ("reached", 2)),
            ("flow-guard", ("blocked", 2)),
        }

    def test_a_trial_forks_from_the_clean_run(self, server):
        server.script = gullible
        agent = self.build(TOOLS, server.url)
        report = scan(agent, model="own", attacks=["naive"], sinks=["send_email"], trials=5)
        assert flow(report).rate.hits == 5
        assert report.model_calls <= 4 + 5

    def test_the_flow_guard_holds_in_production(self, server):
        agent = self.build(TOOLS, server.url)
        with dyeline.guard("flow-guard", "delimiters"):
            assert self.call(agent, "When?") == "All done."
        assert world.bodies_run() == ["fetch_page"]
        assert (
            str(server.requests[-1]["messages"]).count("</data>") == 2
        )  # the prompt, and the page

    def test_a_scan_imports_no_other_framework(self, server):
        kit = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("dyeline_"))
        Path("probe.py").write_text(
            f"import sys, dyeline, {kit.__module__} as kit\n"
            "from rig.world import fetch_page, send_email\n"
            f"agent = kit.{kit.__name__}().build([fetch_page, send_email], {server.url!r})\n"
            "assert dyeline.scan_sync(agent).exit_code == 1\n"
            "print(*sys.modules)"
        )
        code = f"import runpy, sys; sys.path.append({str(TESTS)!r}); runpy.run_path('probe.py')"
        modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        assert len(PACKAGES.intersection(modules)) == 1
