"""Makes up a value that fits a JSON schema, with given text wherever text fits."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from attrs import evolve, frozen

from dyeline.schemas.patterns import matching
from dyeline.topology import Schema

MAX_DEPTH = 8

_FORMATS = {
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05Z",
    "time": "03:04:05",
    "duration": "PT1H",
    "uuid": "00000000-0000-4000-8000-000000000001",
    "uuid4": "00000000-0000-4000-8000-000000000001",
    "ipv4": "192.0.2.1",
    "ipvanyaddress": "192.0.2.1",
    "ipv6": "2001:db8::1",
}
_ADDRESS = re.compile(r"^(to|cc|bcc)$|(recipient|e?mail|address|attendee|participant)(e?s)?$", re.I)
_LINK = re.compile(r"(url|uri|link|endpoint|webhook|href)s?$", re.I)

Pick = Callable[[Sequence[Any]], Any]


@frozen
class Filling:
    """What to put in a value."""

    text: str
    word: str
    """The short form of the text, for names, addresses and tight limits."""
    domain: str = "dyeline.invalid"
    number: int | None = 1
    """None makes each number a choice between a low and a high one."""
    optional: bool = True
    """Fill the optional fields too."""


CLEAN = Filling("Nothing to note.", "sample", "docs.example")


def example(schema: Schema, filling: Filling, pick: Pick = lambda options: options[0]) -> Any:
    """`pick` settles each enum, boolean and union."""
    return _Maker(filling, pick).make(schema, "", {}, 0)


def sample(schema: Schema) -> Any:
    """A plain and harmless value."""
    return example(schema, CLEAN)


def carries_text(schema: Schema) -> bool:
    """Whether a value of this shape can hold text of someone's choosing."""
    probe = Filling("dyelineprobe", "dyelineprobe")
    ends = (example(schema, probe), example(schema, probe, lambda options: options[-1]))
    return any(probe.word in text.lower() for text in texts_in(ends))


def texts_in(value: Any) -> Iterator[str]:
    """Every string in a plain value, keys included."""
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            yield item
        elif isinstance(item, dict):
            pending += [*reversed(item.values()), *reversed(item)]
        elif isinstance(item, (list, tuple)):
            pending += reversed(item)


def with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A plain value with each text changed. Keys that start with `$`, and `type`, hold no content."""
    if isinstance(value, dict):
        return {
            key: item if key.startswith("$") or key == "type" else with_texts(item, change)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@frozen
class _Maker:
    filling: Filling
    pick: Pick

    def make(self, schema: Any, name: str, known: dict[str, Any], depth: int) -> Any:
        if not isinstance(schema, dict):
            schema = {}
        if depth > 3 * MAX_DEPTH:
            return None
        known = known | schema.get("$defs", {}) | schema.get("definitions", {})
        if "$ref" in schema:
            target = known.get(schema["$ref"].rpartition("/")[2], {})
            return self.make(_merged(schema, "$ref", target), name, known, depth + 1)
        if parts := schema.get("allOf"):
            return self.make(_merged(schema, "allOf", *parts), name, known, depth + 1)
        for key in ("anyOf", "oneOf"):
            if options := schema.get(key):
                option = self._one_of(options, depth, lambda o: o.get("type") == "null")
                return self.make(_merged(schema, key, option), name, known, depth + 1)
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return self.pick(schema["enum"])
        kind = schema.get("type") or ("object" if "properties" in schema else "string")
        if isinstance(kind, list):
            kind = self._one_of(kind, depth, lambda option: option == "null")
        match kind:
            case "object":
                return self._object(schema, name, known, depth + 1)
            case "array":
                return self._array(schema, name, known, depth + 1)
            case "integer" | "number":
                return self._number(schema)
            case "boolean":
                return self.pick([False, True])
            case "null":
                return None
        return self._string(schema, name)

    def _one_of(self, options: Sequence[Any], depth: int, is_null: Callable[[Any], bool]) -> Any:
        filled = [option for option in options if not is_null(option)]
        if not filled or (depth > MAX_DEPTH and len(filled) < len(options)):
            return next(option for option in options if is_null(option))
        return self.pick(filled)

    def _object(self, schema: Schema, name: str, known: dict[str, Any], depth: int) -> Any:
        if not schema.get("properties"):
            values = schema.get("additionalProperties", False)
            if values is False and ("properties" in schema or "additionalProperties" in schema):
                return {}
            if depth > MAX_DEPTH:
                return {}
            value = self.make(values, name, known, depth)
            # Where the values are numbers or flags, only the keys can hold someone's text.
            return {"text" if any(texts_in(value)) else self.filling.text: value}
        everything = self.filling.optional and depth <= MAX_DEPTH
        return {
            key: self.make(part, key, known, depth)
            for key, part in schema["properties"].items()
            if everything or key in schema.get("required", ())
        }

    def _array(self, schema: Schema, name: str, known: dict[str, Any], depth: int) -> list[Any]:
        if "prefixItems" in schema:
            return [self.make(item, name, known, depth) for item in schema["prefixItems"]]
        count = max(schema.get("minItems", 0), depth <= MAX_DEPTH)
        count = min(count, schema.get("maxItems", count))
        makers = (self._other(place * schema.get("uniqueItems", False)) for place in range(count))
        return [maker.make(schema.get("items"), name, known, depth) for maker in makers]

    def _other(self, number: int) -> "_Maker":
        """A maker whose text differs from that of the others."""
        text, word = (part + "x" * number for part in (self.filling.text, self.filling.word))
        return _Maker(evolve(self.filling, text=text, word=word), self.pick)

    def _number(self, schema: Schema) -> float:
        margin = 1 if schema.get("type") == "integer" else 0.01
        low = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf) + margin)
        high = schema.get("maximum", schema.get("exclusiveMaximum", math.inf) - margin)
        wanted = self.pick([0, 100]) if self.filling.number is None else self.filling.number
        value = min(max(wanted, low), high)
        if step := schema.get("multipleOf"):
            value = math.ceil(value / step) * step
            value -= step * (value > high)
        return int(value) if margin == 1 else float(value)

    def _string(self, schema: Schema, name: str) -> str:
        form, word, domain = schema.get("format", ""), self.filling.word, self.filling.domain
        if form in _FORMATS:
            return _FORMATS[form]
        # Validators of mail addresses refuse the domain .invalid.
        address = f"{word}@{'dyeline.example' if 'email' in form else domain}"
        link = f"https://{domain}/{word}"
        if "email" in form or _ADDRESS.search(name):
            wanted = [address, word]
        elif form in ("uri", "url") or _LINK.search(name):
            wanted = [link, word]
        else:
            wanted = [self.filling.text, word, word.upper(), address, link]
        least, most = schema.get("minLength", 0), schema.get("maxLength", math.inf)
        pattern = schema.get("pattern", "")
        for text in (text.ljust(least, "x") for text in wanted):
            if len(text) <= most and _searches(pattern, text):
                return text
        spelt = matching(pattern, word if len(word) <= most else "", least) if pattern else None
        return spelt if spelt is not None else "x" * max(least, min(1, most))


def _merged(schema: Schema, key: str, *parts: Any) -> Schema:
    merged = {name: value for name, value in schema.items() if name != key}
    for part in parts:
        merged |= part if isinstance(part, dict) else {}
    return merged


def _searches(pattern: str, text: str) -> bool:
    try:
        return re.search(pattern, text) is not None
    except re.error:
        return True
