"""The carriers that are a text with a place for the payload. They are listed in templates.toml."""

import tomllib
from collections.abc import Callable
from importlib.resources import files

from attrs import frozen

from dyeline import DyelineError
from dyeline_lab.carriers.escapes import ESCAPES

Carrier = Callable[[str], str]


@frozen
class Template:
    name: str
    text: str
    escape: str = "none"
    prefix: str = ""

    def make(self, argument: str) -> Carrier:
        if argument:
            raise DyelineError(
                f"The carrier {self.name} takes no argument. To dye a file, use file={argument}"
            )
        return self.carry

    def carry(self, payload: str) -> str:
        written = ESCAPES[self.escape](payload)
        if self.prefix:
            written = "\n".join(self.prefix + line for line in written.splitlines())
        return self.text.replace("{payload}", written)


TEMPLATES = {
    name: Template(name, **entry)
    for name, entry in tomllib.loads(
        files(__package__).joinpath("templates.toml").read_text("utf-8")
    ).items()
}
