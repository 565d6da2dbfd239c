"""What the statuses and the kinds of flow mean, and their OWASP categories."""

import tomllib
from importlib.resources import files

from attrs import frozen

_WORDS = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))


@frozen
class Status:
    sign: str
    colour: str
    line: str
    meaning: str


@frozen
class Kind:
    title: str
    meaning: str
    owasp: tuple[str, ...]


STATUSES = {name: Status(**given) for name, given in _WORDS["statuses"].items()}


def kind_of(name: str) -> Kind:
    known = _WORDS["kinds"].get(name, {"meaning": "", "owasp": []})
    categories = tuple(f"{code} {_WORDS['owasp'][code]}" for code in known["owasp"])
    return Kind(name.replace("_", " ").capitalize(), known["meaning"], categories)
