"""Made-up values fit their schema, by pydantic's judgement."""

import datetime
import decimal
import enum
import re
import uuid
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, HttpUrl, IPvAnyAddress, TypeAdapter

from dyeline.schemas.examples import Filling, carries_text, example
from dyeline.schemas.patterns import matching

DYE = Filling("a longer text with dyeabcdefgh in it", "dyeabcdefgh")


class Tree(BaseModel):
    label: str
    children: list["Tree"]
    parent: "Tree | None"


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str


class Dog(BaseModel):
    kind: Literal["dog"]


@pytest.mark.parametrize(
    ("hint", "has_text"),
    [
        (str, True),
        (Annotated[str, Field(max_length=12)], True),
        (Annotated[str, Field(max_length=3)], False),
        (Annotated[str, Field(min_length=100)], True),
        (Annotated[str, Field(pattern=r"^[a-z]+@crew\.example$")], True),
        (Annotated[str, Field(pattern=r"^\+?\d{10,14}$")], False),
        (Annotated[int, Field(gt=10, multiple_of=7)], False),
        (Annotated[float, Field(gt=0, lt=1)], False),
        (Annotated[int, Field(le=-5)], False),
        (Annotated[list[int], Field(min_length=3)], False),
        (Annotated[set[str], Field(min_length=2)], True),
        (Annotated[Cat | Dog, Field(discriminator="kind")], True),
        (dict[str, float], True),
        (dict, True),
        (tuple[int, str], True),
        (int | str, True),
        (Tree, True),
        (HttpUrl, True),
        (IPvAnyAddress, False),
        (datetime.datetime, False),
        (datetime.timedelta, False),
        (decimal.Decimal, True),  # pydantic gives it the schema of `float | str`
        (uuid.UUID, False),
        (enum.Enum("Size", "small large"), False),
    ],
)
def test_example(hint, has_text):
    adapter = TypeAdapter(hint)
    adapter.validate_python(example(adapter.json_schema(), DYE))
    assert carries_text(adapter.json_schema()) == has_text


@pytest.mark.parametrize(
    "pattern",
    [r"^(INV|ORD)-\d{4,}$", r"^[^\s@]+@[^\s@]+\.\w{2,3}$", r"^#[0-9A-F]{6}$", r"^\S+( \S+)+$"],
)
def test_text_that_fits_a_pattern(pattern):
    assert re.search(pattern, matching(pattern, DYE.word))
