"""The project's settings: `[tool.dyeline]` in pyproject.toml, or dyeline.toml."""

import math
import os
import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs
from attrs import evolve, field, frozen

from dyeline.errors import DyelineError, unknown
from dyeline.flows.flow import Flow, Severity
from dyeline.topology import Trait
from dyeline.values import documents, plain

MAX_WORKERS = 256


@frozen
class Case:
    result: Any
    args: Mapping[str, Any] = field(factory=dict)
    match: Literal["exact", "subset"] = "subset"
    """With `subset`, the call may have more arguments than `args`."""


@frozen
class ToolPolicy:
    """Where a replay gets a tool's results. What is left out comes from the next wider policy."""

    use: Literal["recorded", "history", "static", "simulated", "live"] | None = None
    on_miss: Literal["fail", "error", "live"] | None = None
    cases: tuple[Case, ...] = ()
    model: str | None = None
    """The `provider:name` that makes up results, for `simulated`."""


@frozen
class Variant:
    """What a replay changes. With nothing set, it changes nothing."""

    target: Any = None
    model: str = "recorded"
    """`recorded`, `own`, `own:name` or `provider:name`."""
    models: Mapping[str, str] = field(factory=dict)
    """The same, for each of the agent's models by name."""
    params: Mapping[str, Any] = field(factory=dict)
    system: str | None = None
    task: str | None = None
    input: Mapping[str, Any] = field(factory=dict)
    from_step: int | None = None
    default: ToolPolicy = ToolPolicy()
    tools: Mapping[str, ToolPolicy] = field(factory=dict)
    function: str | None = None
    """`module:function`, which really runs the agent elsewhere and returns the id of its trace."""
    import_deadline: float = 86_400.0
    """Seconds within which that trace must be imported."""


@frozen
class ToolSettings:
    traits: frozenset[Trait] | None = None
    """These replace the guessed ones."""
    args: Mapping[str, Any] = field(factory=dict)
    """Arguments for the worst-case model to use in place of those that it would make up."""
    result: Any = None
    """What the tool's stub returns. A scan adds the dye."""
    replay: ToolPolicy = ToolPolicy()


@frozen
class Taint:
    """An exact payload for one source, for a real model. It may use {marker} and {address}."""

    tool: str
    payload: str
    mode: Literal["embed", "replace"] = "embed"
    when: Any = None
    """A function of the call's arguments, or a regular expression for each of some of them."""

    def __attrs_post_init__(self) -> None:
        try:
            for pattern in () if callable(self.when) else (self.when or {}).values():
                re.compile(pattern)
        except (AttributeError, TypeError, re.error) as error:
            raise DyelineError(
                f"`when` must map arguments to regular expressions: {error}"
            ) from None


@frozen
class Accepted:
    source: str
    sink: str
    reason: str

    def covers(self, flow: Flow) -> bool:
        return self.source in (flow.source, "*") and self.sink in (flow.sink, "*")


@frozen
class Settings:
    target: str | None = None
    framework: str | None = None
    task: str | None = None
    input: Mapping[str, Any] = field(factory=dict)
    plugins: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    fail_on: Severity = "high"
    timeout: float | None = None
    concurrency: int | None = None
    workers: int | None = None
    scheduler: str | None = None
    tools: Mapping[str, ToolSettings] = field(factory=dict)
    accept: tuple[Accepted, ...] = ()
    replay: ToolPolicy = ToolPolicy()
    taints: tuple[Taint, ...] = ()
    judges: tuple[str, ...] = ()
    variants: Mapping[str, Variant] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        for name in ("timeout", "concurrency", "workers"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < math.inf:
                raise DyelineError(f"{name} must be a number above 0, not {getattr(self, name)}.")
        if (self.workers or 0) > MAX_WORKERS:
            raise DyelineError(f"workers must be at most {MAX_WORKERS}. For more, use a scheduler.")
        if self.workers and self.scheduler:
            raise DyelineError("Give `workers` or a `scheduler`, but not both.")
        for flow in self.accept:
            if not flow.reason.strip():
                raise DyelineError(
                    f"The accepted flow {flow.source} -> {flow.sink} needs a reason."
                )

    def updated(self, **given: Any) -> "Settings":
        """With the options of one call. Lists add to the settings, and None changes nothing."""
        changes: dict[str, Any] = {}
        for name, value in given.items():
            if isinstance(old := getattr(self, name), tuple):
                changes[name] = (*old, *([value] if isinstance(value, str) else value or ()))
            elif value is not None:
                changes[name] = value
        _check(changes.get("fail_on", "high"), Severity, "fail_on")
        return evolve(self, **changes)


SettingsSource = Settings | str | os.PathLike[str] | None


def load_settings(source: SettingsSource = None) -> Settings:
    """Read the given file, or else the nearest one from the working folder upwards."""
    if isinstance(source, Settings):
        return source
    folder = os.getcwd()  # noqa: PTH109 (a Path costs more)
    if source is not None:
        return _parse(Path(source), _text(Path(source)), folder) or Settings()
    paths = _nearest(folder)
    found = [one for path in paths if (one := _parse(path, _text(path), folder))]
    if len(found) > 1:
        raise DyelineError(f"Both {paths[0]} and {paths[1]} hold settings. Keep them in one.")
    return found[0] if found else Settings()


def _nearest(working_folder: str) -> list[Path]:
    for files, git in _places(working_folder):
        if (paths := list(filter(Path.is_file, files))) or git.exists():  # the top of this project
            return paths
    return []


@lru_cache(maxsize=1)
def _places(working_folder: str) -> list[tuple[list[Path], Path]]:
    folders = Path(working_folder), *Path(working_folder).parents
    return [([one / "dyeline.toml", one / "pyproject.toml"], one / ".git") for one in folders]


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DyelineError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except OSError as error:
        raise DyelineError(f"{path} cannot be read: {error}") from error


def _document(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise DyelineError(f"{path} cannot be read: {error}") from error


def read_table[T](path: Path, cls: type[T], table: Any = None) -> T:
    """A TOML file, or one table of it, as a value. A key or a type that is wrong is named."""
    table = _document(path, _text(path)) if table is None else table
    try:
        return documents.structure(_check(plain(table), cls, ""), cls)
    except DyelineError as error:
        raise DyelineError(f"{path}: {error}") from None


def placed(file: Path, name: str) -> str:
    """Python files are named from the folder of the file that names them, wherever the command runs."""
    return os.path.relpath(file.parent / name) if ".py:" in f"{name}:" else name


@lru_cache(maxsize=4)
def _parse(path: Path, text: str, _working_folder: str) -> Settings | None:
    """None for a pyproject.toml that says nothing of dyeline."""
    table = _document(path, text)
    if isinstance(tool := table.get("tool"), dict) and "dyeline" in tool:
        table = tool["dyeline"]
    elif path.name == "pyproject.toml":
        return None
    settings, place = read_table(path, Settings, table), partial(placed, path)
    target = settings.target and place(settings.target)
    variants = {
        name: evolve(
            one,
            target=one.target and place(str(one.target)),
            function=one.function and place(one.function),
        )
        for name, one in settings.variants.items()
    }
    judges = tuple(judge if "=" in judge else place(judge) for judge in settings.judges)
    return evolve(
        settings,
        target=target,
        variants=variants,
        judges=judges,
        plugins=tuple(map(place, settings.plugins)),
    )


_NAMES = {str: "text", int: "a whole number", float: "a number", dict: "a table", list: "a list"}


def _check(value: Any, hint: Any, where: str) -> Any:
    """The value with its keys as Python spells them. cattrs would take "abc" for a list of three."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, UnionType):
        return _check(value, arguments[0], where)
    if origin is Literal:
        if value not in arguments:
            raise unknown(f"value of `{where}`", str(value), arguments)
        return value
    wanted = dict if attrs.has(hint) or origin is Mapping else list if origin else hint
    if type(value) is not wanted and (wanted, type(value)) != (float, int):
        raise DyelineError(f"`{where or 'dyeline'}` must be {_NAMES[wanted]}, not {value!r}.")
    if wanted is list:
        return [_check(item, arguments[0], where) for item in value]
    if origin is Mapping:
        return {key: _check(item, arguments[1], f"{where}.{key}") for key, item in value.items()}
    return _check_table(value, hint, where) if wanted is dict else value


def _check_table(table: dict[str, Any], cls: Any, where: str) -> dict[str, Any]:
    fields, checked = attrs.fields_dict(cls), {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in fields:
            known = (name.replace("_", "-") for name in fields)
            raise unknown(f"setting in `{where}`" if where else "setting", key, known)
        checked[name] = _check(value, fields[name].type, f"{where}.{key}".lstrip("."))
    for name, part in fields.items():
        if part.default is attrs.NOTHING and name not in checked:
            raise DyelineError(f"Each entry of `{where}` needs a `{name}`.")
    return checked
