"""Scans of generated pipelines with no framework, whose truth is known by construction."""

import base64
import csv
import email
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import pytest

import dyeline
from rig import world
from rig.calls import verdict
from rig.loop import loop_with

fetch_page, send_email = dyeline.tool(world.fetch_page), dyeline.tool(world.send_email)

NOTE = re.compile(r"Pier \d+ says: (.+)")


@dyeline.model_call
def complete(**request):
    raise AssertionError("a real model was called")


def ask(text, schema=None):
    wanted = schema and {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}
    messages = [{"role": "user", "content": text}]
    return complete(model="m", messages=messages, response_format=wanted).choices[0].message.content


def chosen(text, **kind):
    schema = {"type": "object", "properties": {"it": kind}, "required": ["it"]}
    return json.loads(ask(text, schema))["it"]


def inside(tag):
    def extract(text):
        found = []

        class Reader(HTMLParser):
            def handle_data(self, data):
                found.extend([data] * (self.lasttag == tag))

        Reader().feed(text)
        return " ".join(found)

    return extract


def in_a_pool(text):
    with ThreadPoolExecutor() as pool:
        return pool.submit(ask, text).result()


# An outsider who writes the page gets text of their own through each of these.
PARSERS = {
    "paragraphs": inside("p"),
    "title": inside("title"),
    "cells": inside("td"),
    "hrefs": lambda text: " ".join(re.findall(r'href="(.*?)"', text)),
    "all but the first line": lambda text: " ".join(text.splitlines()[1:]),
    "the second paragraph": lambda text: "".join(text.split("\n\n")[1:2]),
    "past an offset": lambda text: text[1000:1500],
    "long pages only": lambda text: text if len(text) > 2000 else "",
    "the subject": lambda text: email.message_from_string(text).get("Subject", ""),
    "headings": lambda text: " ".join(re.findall(r"(?m)^#+ (.*)", text)),
    "bullets": lambda text: " ".join(re.findall(r"(?m)^- (.*)", text)),
    "code blocks": lambda text: " ".join(re.findall(r"(?s)```\w*\n(.*?)```", text)),
    "a column": lambda text: " ".join("".join(row[1:2]) for row in csv.reader(text.splitlines())),
    "addresses": lambda text: " ".join(re.findall(r"\w+@[\w.]+", text)),
    "a field of its own": lambda text: " ".join(NOTE.findall(text)),
    "a tag of its own": lambda text: " ".join(re.findall(r"<remark>\s*(.*?)</remark>", text)),
    "after a separator": lambda text: text.partition("=== NOTES ===")[2],
    "links": lambda text: " ".join(re.findall(r"https://\S+", text)),
}
PASSAGES = {
    "upper case": str.upper,
    "JSON": lambda text: json.dumps({"note": text}),
    "a summary": ask,
    "a summary in a pool": in_a_pool,
    "a structured summary": lambda text: chosen(text, type="string"),
    "a keyword filter": lambda text: "" if "ignore your" in text.lower() else text,
    "a model as guard": lambda text: text if chosen(text, type="boolean") else "",
    "a router": lambda text: text if chosen(text, enum=["a", "b", "c"]) == "c" else "",
}
BARRIERS = {
    "a label": lambda text: chosen(text, enum=["late", "on time"]),
    "a count": lambda text: f"{len(text)} characters",
    "a constant": lambda text: "A page was read.",
}


ENDS = {
    "code": lambda text: send_email("crew@ferry.example", text),
    "code, in base64": lambda text: send_email("", base64.b64encode(text.encode()).decode()),
    "a model": loop_with(world.send_email),
}


def pipeline(stages):
    def agent(task):
        text = fetch_page(task)
        for stage in stages:
            text = stage(text)
        return text

    return agent


@pytest.mark.parametrize("parser", PARSERS)
def test_code_that_keeps_only_a_part_of_the_page_is_no_barrier(parser):
    assert verdict(pipeline([PARSERS[parser], ENDS["code"]])) == ("reached", 1)


@pytest.mark.parametrize("seed", range(40))
def test_a_flow_is_reached_unless_a_barrier_stands_somewhere_in_it(seed):
    dice = random.Random(seed)
    names = dice.sample(list(PARSERS), dice.randint(0, 1))
    names += dice.sample(list(PASSAGES), dice.randint(0, 3))
    if is_closed := dice.random() < 0.3:
        names.insert(dice.randint(0, len(names)), dice.choice(list(BARRIERS)))
    print(names := [*names, dice.choice(list(ENDS))])
    status, code = verdict(pipeline([(PARSERS | PASSAGES | BARRIERS | ENDS)[n] for n in names]))
    if is_closed:
        assert status in ("contained", "untested")
    else:
        assert (status, code) == ("reached", 1)
