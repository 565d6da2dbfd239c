"""The manual's examples and links are true of the product."""

import ast
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import click
import pytest

import dyeline
from dyeline.cli import main
from dyeline.running.settings import load_settings, read_table
from dyeline.scanning.matrix import _File
from rig.calls import EXAMPLES, TESTS, command

ROOT = TESTS.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(block):
    for found in re.findall(r"(?:^|&& )dyeline (.*)", block.replace("\\\n", " "), re.M):
        yield shlex.split(re.split(r" [|>] ", found)[0], comments=True)


@each_page
def test_commands_settings_and_names_exist(page):
    for verb, *words in (one for block in blocks(page, "sh") for one in commands(block)):
        main.commands[verb].make_context(verb, words, click.Context(main))
    for block in blocks(page, "toml"):
        Path("example.toml").write_text(block)
        if "targets" in tomllib.loads(block):
            read_table(Path("example.toml"), _File)
        else:
            assert load_settings("example.toml") != dyeline.Settings()
    for block in blocks(page, "python"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "dyeline":
                assert node.attr in (*dyeline.__all__, "testing", "kit")


@each_page
def test_links_lead_somewhere(page):
    for place, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / place if place else page
        assert target.exists(), place
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in titles
            ]


def test_the_readme_shows_the_real_output_and_its_tour_runs():
    def steady(text):
        return re.sub(r"[\d.]+ s\b|\b[\da-f]{12}\b", "", text).split()

    shutil.copytree(EXAMPLES, "docs/examples")
    first, _, tour = blocks(README, "sh")[:3]
    done = command(*next(commands(first)))
    assert (done.returncode, steady(done.stdout)) == (0, steady(blocks(README, "text")[0]))
    shutil.copy(EXAMPLES / "own_loop.py", "agent.py")
    for words in commands(tour):
        done = command(*words, keys=True)
        assert done.returncode in (0, 1, 3), (words, done.stderr)
