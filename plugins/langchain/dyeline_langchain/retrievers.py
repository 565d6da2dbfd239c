"""Retrievers, vector stores and document loaders, which pass through the seam as sources."""

from collections.abc import Callable
from typing import Any, TypedDict

from langchain_core.documents import Document

from dyeline import Seam, Tool
from dyeline_langchain.results import decode, encode


class _Metadata(TypedDict):
    source: str
    title: str


class _Passage(TypedDict):
    page_content: str
    metadata: _Metadata


_PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}}}


def describe_retriever(retriever: object) -> Tool:
    cls = retriever if isinstance(retriever, type) else type(retriever)
    name = (retriever is not cls and vars(retriever).get("name")) or cls.__name__
    return Tool(name, "", _PARAMETERS, "retriever", returns=list[_Passage], origin=retriever)


def search(
    seam: Seam, original: Callable[..., Any], retriever: object, /, *args: Any, **kwargs: Any
) -> Any:
    def write(value: Any) -> list[Any]:
        found = [
            _document(item) for item in (decode(value) if isinstance(value, list) else [value])
        ]
        if "score" not in original.__name__:
            return found
        return [item if isinstance(item, tuple) else (item, 1.0) for item in found]

    query = args[0] if args else kwargs.get("query")
    given = {"query": query} if isinstance(query, str) else {}
    crossing = seam.tool(describe_retriever(retriever), given, read=encode, write=write)
    return crossing.through(original, retriever, *args, **kwargs)


def _document(item: Any) -> Any:
    if isinstance(item, str):
        return Document(item)
    if isinstance(item, dict):
        return Document(**item)
    return tuple(item) if isinstance(item, list) else item
