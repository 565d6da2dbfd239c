"""The scripted model speaks chat completions, unless a test brings a Responses server."""

import pytest
from agents import set_default_openai_api


@pytest.fixture(autouse=True)
def _chat_completions():
    set_default_openai_api("chat_completions")
    yield
    set_default_openai_api("responses")
