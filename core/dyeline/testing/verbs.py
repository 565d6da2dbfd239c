"""`check_adapter` and `new_adapter`."""

import keyword
import os
import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from dyeline.errors import DyelineError, unknown
from dyeline.registry import registry
from dyeline.running.modules import import_place, is_file, split
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.target import load_plugins
from dyeline.testing.conformance import Conformance, Measurement


def check_adapter(
    adapter: str | Conformance, *, plugins: Iterable[str] = (), settings: SettingsSource = None
) -> Measurement:
    """Run the conformance kit on an installed adapter, or on the `Conformance` class in a file."""
    if isinstance(adapter, Conformance):
        return adapter.measure_all()
    load_plugins(load_settings(settings).updated(plugins=plugins).plugins)
    place, name = split(adapter)
    kits = {kind.name: kind.conformance for kind in registry().frameworks}
    if adapter in kits or not (name or is_file(place)):
        if adapter not in kits:
            raise unknown("adapter", adapter, kits)
        if not kits[adapter]:
            raise DyelineError(
                f"{adapter} names no conformance class. Give the file that holds one."
            )
        for kind in registry().frameworks:
            if kind.name == adapter and kind.runtime:
                kind.runtime()  # a program that is missing refutes nothing
        place, name = split(kits[adapter])
    module = import_place(place)
    found = {
        label: cls
        for label, cls in vars(module).items()
        if isinstance(cls, type) and issubclass(cls, Conformance) and cls is not Conformance
        if label == name or (not name and cls.__module__ == module.__name__)
    }
    if len(found) != 1:
        raise DyelineError(
            f"{adapter} must name one subclass of dyeline.testing.Conformance, and it has "
            f"{', '.join(found) or 'none'}. `dyeline new-adapter` writes an example."
        )
    return found.popitem()[1]().measure_all(adapter)


def new_adapter(name: str, folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write a working adapter and its conformance test, to be changed into one for `name`."""
    words = re.split(r"[-_ ]+", name.lower())
    snake, camel = "_".join(words), "".join(map(str.title, words))
    if not (snake.isidentifier() and snake.isascii() and camel[:1].isalpha()) or keyword.iskeyword(
        snake
    ):
        raise DyelineError(
            f"{name!r} cannot be part of a Python name. Use letters, digits and hyphens."
        )
    templates = files("dyeline.testing") / "templates"
    paths = {
        Path(folder, template.replace("sample", snake)): templates / f"{template}.txt"
        for template in ("sample_adapter.py", "test_sample_adapter.py")
    }
    for path in filter(Path.exists, paths):
        raise DyelineError(f"{path} exists already. Move it, or choose another name.")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, template in paths.items():
            text = re.sub(
                "[Ss]ample",
                lambda m: camel if m[0].istitle() else snake,
                template.read_text("utf-8"),
            )
            path.write_text(text, "utf-8")
    except OSError as error:
        raise DyelineError(f"The files cannot be written: {error}") from error
    return list(paths)
