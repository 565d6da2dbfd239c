"""CrewAI keeps files in the home folder, and its hooks in globals."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest

_STORAGE = tempfile.mkdtemp(prefix="crewai-tests-")
atexit.register(shutil.rmtree, _STORAGE, ignore_errors=True)
os.environ |= {"CREWAI_STORAGE_DIR": _STORAGE, "CREWAI_DISABLE_VERSION_CHECK": "true"}


@pytest.fixture(autouse=True)
def _no_hooks_left():
    from crewai.hooks.dispatch import clear_all

    yield
    clear_all()


@pytest.fixture
def make():
    return Make()


class Make:
    """Short ways to build CrewAI's own objects."""

    def agent(self, role, *tools, **options):
        from crewai import Agent
        from crewai.tools import BaseTool, tool

        made = [one if isinstance(one, BaseTool) else tool(one) for one in tools]
        options.setdefault("llm", "openai/gpt-4o")
        return Agent(role=role, goal="Help", backstory="Careful.", tools=made, **options)

    def task(self, agent, description="Do your part.", **options):
        from crewai import Task

        return Task(description=description, expected_output="A line", agent=agent, **options)

    def crew(self, *tasks, others=(), **options):
        from crewai import Crew

        agents = {id(task.agent): task.agent for task in tasks if task.agent}
        return Crew(agents=[*agents.values(), *others], tasks=list(tasks), **options)

    def solo(self, *tools, **options):
        return self.crew(self.task(self.agent("Clerk", *tools, **options), "{request}"))

    def relay(self, first=(), second=(), **options):
        """One agent reads a page, and the next one can send mail."""
        from rig.world import fetch_page, send_email

        return self.crew(
            self.task(self.agent("Researcher", fetch_page), "{request}", **dict(first)),
            self.task(self.agent("Mailer", send_email), **dict(second)),
            **options,
        )

    def text_model(self):
        """A model with no tool calls of its own."""
        from crewai import LLM

        llm = LLM(model="openai/gpt-4o")
        llm.is_o1_model = True
        return llm


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.filterwarnings("ignore::DeprecationWarning"))
