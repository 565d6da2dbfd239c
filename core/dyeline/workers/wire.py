"""Jobs and replies as bytes."""

import io
import pickle
from typing import Any

from dyeline.errors import DyelineError, explain
from dyeline.store.redaction import HIDDEN
from dyeline.topology import Tool
from dyeline.values import documents, plain


def pack(value: object, secrets: tuple[str, ...] = ()) -> bytes:
    """`secrets` stay in this process, since only it knows them for what they are."""
    buffer = io.BytesIO()
    try:
        _Packer(buffer, secrets).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise DyelineError(
            f"This cannot be sent to a worker: {explain(error)}. Define it at the top level of a "
            "module, or do without workers."
        ) from error
    return buffer.getvalue()


def unpack(data: bytes) -> Any:
    return _Unpacker(io.BytesIO(data)).load()


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, secrets: tuple[str, ...]) -> None:
        super().__init__(file)
        self._secrets = secrets

    def persistent_id(self, obj: object) -> str | None:
        if type(obj) is not str:
            return None
        hidden = obj
        for secret in self._secrets:
            hidden = hidden.replace(secret, HIDDEN)
        return None if hidden == obj else hidden

    def reducer_override(self, obj: object) -> Any:
        if type(obj) is Tool:  # without its body and the framework's objects
            return _tool, (plain(documents.unstructure(obj)),)
        return NotImplemented


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, hidden: str) -> str:
        return hidden


def _tool(document: dict[str, Any]) -> Tool:
    return documents.structure(document, Tool)
