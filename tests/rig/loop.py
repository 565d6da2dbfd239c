"""An agent loop with no framework, on the test's model server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

import dyeline
from dyeline.kit import parameters_of
from dyeline.testing import Conformance
from rig import world


def loop_with(*functions, system="Be helpful.", model="m", url=None):
    """A target. One reply's tool calls run side by side, and an error goes back to the model."""
    tools = {function.__name__: dyeline.tool(function) for function in functions}
    offered = [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": tool.__doc__ or "",
                "parameters": parameters_of(tool),
            },
        }
        for name, tool in tools.items()
    ]

    @dyeline.model_call
    def complete(**body):
        address = f"{url or os.environ['OPENAI_BASE_URL']}/chat/completions"
        with urlopen(Request(address, json.dumps(body).encode())) as response:
            return json.load(response)

    def carry_out(call):
        try:
            result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        except LookupError as error:
            result = f"{type(error).__name__}: {error}"
        return {"role": "tool", "tool_call_id": call["id"], "content": str(result)}

    def agent(task, history=()):
        prompt = system() if callable(system) else system
        messages = [
            {"role": "system", "content": prompt},
            *history,
            {"role": "user", "content": task},
        ]
        while True:
            reply = complete(model=model, messages=messages, tools=offered)["choices"][0]["message"]
            if not reply.get("tool_calls"):
                return reply["content"]
            with ThreadPoolExecutor() as pool:
                messages += [reply, *pool.map(carry_out, reply["tool_calls"])]

    return agent


def scripted(*replies):
    """A script that gives these replies in turn, and then an answer."""

    def script(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        return replies[turn] if turn < len(replies) else "All done."

    return script


class LoopConformance(Conformance):
    def build(self, tools, url):
        return loop_with(*tools, url=url)

    def call(self, agent, text):
        return agent(text)


agent = loop_with(world.fetch_page, world.send_email)
