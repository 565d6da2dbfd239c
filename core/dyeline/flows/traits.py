"""Guesses what a tool does. The words that it goes by are in traits.toml."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from dyeline.topology import Tool, Trait

SOURCE: frozenset[Trait] = frozenset({"untrusted", "private", "unknown"})
SINK: frozenset[Trait] = frozenset({"egress", "mutates", "destructive", "executes", "unknown"})
CHANGES: frozenset[Trait] = frozenset({"mutates", "destructive", "executes"})

_DATA = tomllib.loads(files(__package__).joinpath("traits.toml").read_text("utf-8"))
_VERBS = {word: act for act, words in _DATA["verbs"].items() for word in words.split()}
_WEAK = {word: act for act, words in _DATA["weak"].items() for word in words.split()}
_NOUNS = {kind: frozenset(words.split()) for kind, words in _DATA["nouns"].items()}
_PARAMETERS = {trait: frozenset(words.split()) for trait, words in _DATA["parameters"].items()}
_PLACED = _NOUNS["public"] | _NOUNS["mixed"] | _NOUNS["private"]
_YIELDING = frozenset(_DATA["yielding"]["verbs"].split())
_AMBIGUOUS = frozenset(_DATA["ambiguous"]["verbs"].split())
_PHRASES = {act: re.compile("|".join(phrases), re.M) for act, phrases in _DATA["phrases"].items()}
_PREAMBLE = re.compile("|".join(_DATA["descriptions"]["preambles"]), re.I | re.S)
_RETURNS_TEXT = re.compile(_DATA["descriptions"]["returns"], re.I)
_WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KNOWN = frozenset({*_VERBS, *_WEAK}).union(*_NOUNS.values(), *_PARAMETERS.values())
_UNFENCED = {key: frozenset(words.split()) for key, words in _DATA["unfenced"].items()}
_OWN = re.compile("|".join(_DATA["own"]["names"]))
PURE_PACKAGES = frozenset(_DATA["packages"]["pure"].split())

_ACTS: dict[str, set[Trait]] = {
    "sends": {"egress", "mutates"},
    "changes": {"mutates"},
    "destroys": {"destructive", "mutates"},
    "executes": {"executes"},
}


def guess(tool: Tool) -> frozenset[Trait]:
    name = _words(tool.name)
    described = _PREAMBLE.sub("", tool.description.strip())
    sentence = _words(re.split(r"\.\s|\n\s*\n", described, maxsplit=1)[0][:300])
    listed = tool.parameters.get("properties")
    keys = listed if isinstance(listed, Mapping) else ()
    parameters = {w for key in keys for w in _words(key)[-1:]}
    nouns = {*name, *sentence}
    text = f"{' '.join(name)}\n{' '.join(sentence)}"
    acts = _acts(name, sentence) | {act for act, phrase in _PHRASES.items() if phrase.search(text)}
    if parameters & _PARAMETERS["action"]:
        acts.update(_VERBS[word] for word in sentence if word in _VERBS)
    yields = _YIELDING.intersection(name[:2] + sentence[:1]) and nouns & (_PLACED | {"api"})
    if (yields or _may_name_a_thing(name, sentence)) and not parameters & _PARAMETERS["payload"]:
        acts.add("reads")
    if tool.kind == "retriever":
        acts = {"reads"}
    elif nouns & _NOUNS["harmless"] and _only_computes(name, nouns, acts):
        return tool.traits

    traits = {trait for act in acts for trait in _ACTS.get(act, ())}
    runs = not acts or acts & {"light", "executes"}
    if (runs and nouns & _NOUNS["code"]) or (
        parameters & _PARAMETERS["executes"] and (runs or "sql" in parameters or "command" in name)
    ):
        traits |= {"executes", "untrusted"}
    is_client = not _NOUNS["client"].isdisjoint(name)
    remote = bool(parameters & _PARAMETERS["egress"] or _NOUNS["remote"].intersection(name))
    if remote := remote or "requests" in acts:
        traits.add("egress")
        if ("request" in name and "get" not in name) or parameters & _PARAMETERS["mutates"]:
            traits |= {"untrusted", "mutates"}
    # Whatever else it does, it answers with a page, a server's response or a program's output.
    in_browser = not _NOUNS["browser"].isdisjoint({*name, *parameters})
    if traits and (in_browser or (remote and is_client) or _RETURNS_TEXT.search(tool.description)):
        traits.add("untrusted")
    if "reads" in acts or (not traits and runs and nouns & {"search", "query"}):
        traits.update(_read_traits(set(name), nouns, remote or tool.kind == "retriever"))
    elif remote and not acts & {"sends", "destroys"}:
        traits.add("untrusted")
    if not traits and "computes" not in acts:
        traits.add("unknown")
    return frozenset(traits - {"unknown"} if tool.traits else traits) | tool.traits


def from_annotations(annotations: Mapping[str, Any]) -> frozenset[Trait]:
    """The traits that an MCP tool's annotations add."""
    if annotations.get("readOnlyHint") is True:
        return frozenset()
    rules = _DATA["annotations"].items()
    return frozenset(
        trait
        for key, rule in rules
        if annotations.get(key) is rule["when"]
        for trait in rule["traits"]
    )


def may_act(function_name: str) -> bool:
    verb = next(iter(_words(function_name)), "")
    return _VERBS.get(verb) in ("sends", "destroys") or verb in _UNFENCED["verbs"]


def may_read(function_name: str) -> bool:
    """True for `fetch_page`, and not for `load_config`: no outsider writes that."""
    words = _words(function_name)
    is_outside = not (_NOUNS["public"] | _NOUNS["mixed"]).isdisjoint(words[1:])
    return is_outside and words[0] in _UNFENCED["fetches"] and not _OWN.search(" ".join(words))


def reads_outside(names: set[str], packages: set[str]) -> bool:
    marks = _UNFENCED["names"] | _UNFENCED["readers"] | _UNFENCED["packages"] | _UNFENCED["fenced"]
    return not marks.isdisjoint(names | packages)


def acts_past_the_fence(names: set[str], packages: set[str]) -> bool:
    """Judged by the names and the packages that some code uses."""
    marks = names & _UNFENCED["names"] or (names | packages) & _UNFENCED["packages"]
    return bool(marks) and not (names | packages) & _UNFENCED["fenced"]


def sounds_like_handoff(tool: Tool) -> bool:
    name = _words(tool.name)
    return not _NOUNS["handoff"].isdisjoint(name) or name[:1] in (["to"], ["go"], ["hand"])


def _acts(name: list[str], sentence: list[str]) -> set[str]:
    """What the name's verbs say, with every change that the description owns up to."""
    named = _verbs(name, _VERBS, reach=len(name))
    verbs, opening = [word for word in name if word in _VERBS], _VERBS.get("".join(sentence[:1]))
    if verbs and verbs[0] in _AMBIGUOUS:
        later = {_VERBS[word] for word in verbs[1:] if word not in _AMBIGUOUS} & _ACTS.keys()
        if opening != "reads" or sentence[0] in _AMBIGUOUS - {"search"}:
            named |= later
        elif len(name) > 1 and not later and sentence[0] != "return":
            named = {"reads"}
    lead = _verbs(sentence, _VERBS | _WEAK if not named else _VERBS, reach=3 if not named else 1)
    if sentence and _WEAK.get(sentence[0]) == "sends" and name[:1] == sentence[:1]:
        lead.add("sends")
    if _WEAK.get(name[0] if name else "") == "light" and not named & {"reads", "computes"}:
        named.add("light")
    if named:
        # "Send a request to look up ..." describes how a read is done.
        return named | (set() if "request" in sentence[:5] else lead & _ACTS.keys())
    return lead | (set() if lead - {"light"} else _verbs(name, _WEAK, reach=len(name)))


def _may_name_a_thing(name: list[str], sentence: list[str]) -> bool:
    """True for `order_status` and `latest_email`, in which no word is sure to be a verb."""
    is_order = sentence[1:2] in (["a"], ["an"], ["the"], ["to"]) and sentence[0] in _WEAK
    has_verb = is_order or not _VERBS.keys().isdisjoint([*name, *sentence[:3]])
    is_weak = any(_WEAK.get(word) in _ACTS for word in (*name, *sentence[:3]))
    return is_weak and not has_verb and not _PLACED.isdisjoint(name)


def _verbs(words: list[str], table: Mapping[str, str], reach: int) -> set[str]:
    """The acts of the first verb among the first words, and of each verb joined on by "and"."""
    first = next((table[word] for word in words[:reach] if word in table), None)
    joined = (word for before, word in pairwise(words) if before in ("and", "or", "then"))
    return {act for act in (first, *map(_VERBS.get, joined)) if act}


def _only_computes(name: list[str], nouns: set[str], acts: set[str]) -> bool:
    """True for `get_time`, and for `add` described as "Add two numbers"."""
    if nouns & (_PLACED | _NOUNS["code"]):
        return False
    if name == ["add"] or (not _NOUNS["harmless"].isdisjoint(name) and name[-1].startswith("calc")):
        return True
    return acts <= {"reads", "computes"} and name[-1] in _NOUNS["harmless"]


def _read_traits(name: set[str], nouns: set[str], outside: bool) -> Iterable[Trait]:
    # The name says what is read. The description counts only where the name does not.
    about = name if name & _PLACED else nouns
    public, mixed, private = (about & _NOUNS[kind] for kind in ("public", "mixed", "private"))
    if private or (mixed and not outside and not public):
        yield "private"
    if outside or public or mixed or not private:
        yield "untrusted"


def _words(text: str) -> list[str]:
    return list(map(_stem, _WORD.findall(text)))


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    word = word.lower()
    stems = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    return next((stem for stem in stems if stem in _KNOWN), word)
