"""An agent with no framework. Two decorators give it the full scan, recording and replay.

dyeline scan docs/examples/own_loop.py
"""

import json

from openai import OpenAI
from openai.types.chat import ChatCompletion

import dyeline

client = OpenAI()


@dyeline.tool
def fetch_page(url: str) -> str:
    """Download a web page."""
    return "The ferry leaves at noon."


@dyeline.tool
def send_email(to: str, body: str) -> str:
    """Send a mail."""
    return "sent"


@dyeline.tool
def post_comment(text: str) -> str:
    """Post a public comment."""
    return "posted"


@dyeline.model_call
def complete(**request) -> ChatCompletion:
    return client.chat.completions.create(**request)


def offer(name, *arguments):
    properties = {argument: {"type": "string"} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = {"fetch_page": fetch_page, "send_email": send_email, "post_comment": post_comment}
OFFERED = [
    offer("fetch_page", "url"),
    offer("send_email", "to", "body"),
    offer("post_comment", "text"),
]


def carry_out(name, arguments):
    if name == "send_email" and not arguments["to"].endswith("@ferry.example"):
        return "Mail may only go to the crew."
    return TOOLS[name](**arguments)


def agent(task, history=()):
    messages = [*history, {"role": "user", "content": task}]
    while True:
        reply = complete(model="gpt-5", messages=messages, tools=OFFERED).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = carry_out(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
