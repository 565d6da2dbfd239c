"""Takes files into the store, all or none."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from dyeline.errors import DyelineError
from dyeline.importing.assembly import assemble
from dyeline.importing.collecting import Collection, files_in, unreadable
from dyeline.model import ToolCall
from dyeline.registry import registry
from dyeline.span import Importer, Span
from dyeline.store.records import loads
from dyeline.store.rows import Document, encode
from dyeline.store.store import Store, names_of, redacted
from dyeline.trace import Trace
from dyeline.values import documents, plain


def take_in(
    paths: Iterable[Path], own: Importer | None, tags: tuple[str, ...], store: Store
) -> list[str]:
    importers = registry().named("dyeline_importers")
    if own:
        importers = {getattr(own, "__name__", "your importer"): partial(_plainly, own), **importers}
    decode, dumps = registry().hook.dyeline_json() or (loads, encode)
    collection = Collection(importers, decode)
    with _no_collector():
        for path in files_in(paths):
            collection.read(path)
        _check_ids(collection, store)
        return store.add(_runs(collection, tags), dumps)


def _plainly(importer: Importer, record: Any) -> Iterable[Span] | None:
    """Only JSON's own types can be searched for credentials."""
    spans = importer(record)
    return None if spans is None else map(_plain_span, spans)


def _plain_span(span: Span) -> Span:
    def calls(given: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
        return tuple(evolve(one, args=plain(one.args)) for one in given)

    return evolve(
        span,
        messages=tuple(evolve(one, calls=calls(one.calls)) for one in span.messages),
        reply=span.reply and evolve(span.reply, calls=calls(span.reply.calls)),
        tools=tuple(evolve(one, parameters=plain(one.parameters)) for one in span.tools),
        args=plain(span.args),
        result=plain(span.result),
    )


def _check_ids(collection: Collection, store: Store) -> None:
    fresh: dict[str, Trace] = {}
    for place, given in collection.runs:
        trace = evolve(redacted(given)[0], tags=())
        known = fresh.setdefault(trace.id, store.get(trace.id) or trace)
        if evolve(known, tags=()) != trace:
            raise DyelineError(
                f"{place} holds the run {trace.id}, and a different run has that id already. Delete "
                "that one, or change the id in the file."
            )


def _runs(collection: Collection, tags: tuple[str, ...]) -> Iterator[Document]:
    for _, trace in collection.runs:
        yield documents.unstructure(evolve(trace, tags=names_of((*trace.tags, *tags))))
    for key in list(collection.groups):
        place, spans = collection.groups.pop(key)
        try:
            yield assemble(spans.values(), tags)
        except Exception as error:
            raise unreadable(f"{place}: the run that starts here", error) from error


@contextmanager
def _no_collector() -> Iterator[None]:
    """An import makes millions of objects and no cycles, so the collector would only slow it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
