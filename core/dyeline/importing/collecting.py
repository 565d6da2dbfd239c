"""Gathers the spans of an import, whichever files and lines they are spread over."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import fields

from dyeline.errors import DyelineError, explain
from dyeline.running.environment import missing_plugin
from dyeline.span import Importer, Span
from dyeline.store.files import FORMAT, check_depth, run_from
from dyeline.store.records import label, records
from dyeline.topology import Tool
from dyeline.trace import Trace

SUFFIXES = ".json", ".jsonl", ".ndjson"
MAX_WRAPPERS = 8
MAX_NESTING = 100
_BLANK = Span("")
_FIELDS = [(part.name, getattr(_BLANK, part.name)) for part in fields(Span)]


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        inside = (one for one in sorted(path.rglob("*")) if one.suffix.lower() in SUFFIXES)
        shown = (one for one in inside if "/." not in f"/{one.relative_to(path).as_posix()}")
        if not (found := [one for one in shown if one.is_file()]):
            raise DyelineError(f"The folder {path} holds no {', '.join(SUFFIXES)} file.")
        yield from found


def unreadable(what: str, error: Exception) -> DyelineError:
    cause = explain(error)
    if isinstance(error, RecursionError):
        cause = "it is nested too deeply"
    elif isinstance(error, KeyError):
        cause = f"it lacks the field {error}"
    elif isinstance(error, TypeError | AttributeError):
        cause = f"a field has the wrong type: {error}"
    return DyelineError(f"{what} cannot be read ({cause}).")


def complete(span: Span, fallback: Span) -> None:
    """Take what the span lacks from the other."""
    for name, blank in _FIELDS:
        if getattr(span, name) == blank:
            setattr(span, name, getattr(fallback, name))


class Collection:
    def __init__(self, importers: Mapping[str, Importer], decode: Callable[[str], Any]) -> None:
        self.runs: list[tuple[str, Trace]] = []
        """Those that dyeline itself exported, each with its place."""
        self.groups: dict[object, tuple[str, dict[object, Span]]] = {}
        """The spans of each other run, with the place of the first."""
        self._importers, self._decode = importers, decode
        self._tools: tuple[Tool, ...] = ()
        """The latest that were checked, which the next model call mostly has too."""

    def read(self, path: Path) -> None:
        name, empty = label(path), True
        for line, record in records(path, self._decode):
            if type(record) is dict and record.get("format") == FORMAT:
                place = f"{name}, line {line}"
                self.runs.append((place, run_from(record, place)))
                empty = False
                continue
            try:
                spans = self._spans(record, MAX_WRAPPERS)
                for span in spans or ():
                    self._add(span, name, line)
                    empty = False
            except Exception as error:  # an importer met what its format does not allow
                raise unreadable(f"{name}, line {line}: this record", error) from error
            if spans is None:
                raise self._unknown(f"{name}, line {line}")
        if empty:
            raise DyelineError(f"{name} is empty: it holds no run and no span.")

    def _spans(self, value: Any, wrappers: int) -> Iterable[Span] | None:
        """A value that no importer knows may be a list of records, or an object around some."""
        for importer in self._importers.values():
            if (spans := importer(value)) is not None:
                return spans
        if not wrappers or type(value) not in (dict, list):
            return None
        inner = (
            value if type(value) is list else [v for v in value.values() if type(v) in (dict, list)]
        )
        found = [self._spans(one, wrappers - 1) for one in inner]
        if all(one is None for one in found):
            return None
        if type(value) is list and None in found:
            raise ValueError(f"item {found.index(None) + 1} of its list is in no known format")
        return [span for spans in found for span in spans or ()]

    def _add(self, span: Span, file: str, line: int) -> None:
        key: object = span.trace
        if span.kind == "conversation":
            key = len(self.groups)
        elif span.kind == "message":
            key = file, span.trace
        elif not span.trace:
            raise ValueError("it does not say which trace it belongs to")
        if span.args:
            check_depth(span.args, MAX_NESTING)
        if type(span.result) in (dict, list):
            check_depth(span.result, MAX_NESTING)
        if span.tools and span.tools is not self._tools:
            check_depth([tool.parameters for tool in span.tools], MAX_NESTING + 1)
            self._tools = span.tools
        if key not in self.groups:
            self.groups[key] = f"{file}, line {line}", {}
        spans = self.groups[key][1]
        if known := spans.get(span.id):
            complete(span, known)
            if span.kind in ("agent", "other"):  # its content can be large, and is never used
                span.messages, span.reply, span.args, span.result = (), None, None, None
        spans[span.id or len(spans)] = span

    def _unknown(self, place: str) -> DyelineError:
        what = f"{place}: this is not a run that `dyeline export` wrote"
        if not self._importers:
            return missing_plugin(f"{what}. Any other format", "importers")
        return DyelineError(
            f"{what}, and is in no known format: {'; '.join(self._importers)}. For a format of your "
            "own, give --importer file.py:function"
        )
