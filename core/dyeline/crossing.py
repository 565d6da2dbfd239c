"""One call on its way through the seam."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any

import anyio
from attrs import frozen

from dyeline.model import ModelReply
from dyeline.policy import Answer, Consult, Failure
from dyeline.scope import SCOPE, Scope, in_worker, setting

_END = object()


@frozen
class Crossing:
    """A call that the policies have decided on. Carry it out with the verb that fits its body.

    Each verb takes the real body and its arguments, and runs it only if no policy answered. For a
    stream, the native result is the list of its chunks.
    """

    request: Any
    """The request or call as the policies left it: the adapter's own object, if none changed it."""
    _inside: Scope
    _given: Answer | ModelReply | Failure | Consult | None = None
    _write: Callable[[Any], Any] = lambda given: given
    _finish: Callable[[Any], Any] = lambda result: result
    _fail: Callable[[BaseException], None] = lambda _error: None

    @property
    def live(self) -> bool:
        return self._given is None

    def through(self, body: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Pick the verb from how the body is defined."""
        if iscoroutinefunction(body):
            return self.arun(body, *args, **kwargs)
        if isgeneratorfunction(body):
            return self.stream(body, *args, **kwargs)
        if isasyncgenfunction(body):
            return self.astream(body, *args, **kwargs)
        return self.run(body, *args, **kwargs)

    def run(self, body: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._given:
            return self._answer()
        with self._real():
            result = body(*args, **kwargs)
        return self._finish(result)

    async def arun(self, body: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any) -> Any:
        if self._given:
            return await self._aanswer()
        with self._real():
            result = await body(*args, **kwargs)
        return self._finish(result)

    def stream(self, body: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        if self._given:
            yield from self._answer()
            return
        with self._real():
            source = iter(body(*args, **kwargs))
        chunks: list[Any] = []
        try:
            # The scope is set around each chunk, or it would leak into the code that reads them.
            while True:
                with self._real(chunks):
                    chunk = next(source, _END)
                if chunk is _END:
                    break
                chunks.append(chunk)
                yield chunk
        finally:
            if chunks:
                self._finish(chunks)
            if hasattr(source, "close"):
                source.close()

    async def astream(
        self, body: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if self._given:
            for chunk in await self._aanswer():
                yield chunk
            return
        with self._real():
            source = aiter(body(*args, **kwargs))
        chunks: list[Any] = []
        try:
            while True:
                with self._real(chunks):
                    chunk = await anext(source, _END)
                if chunk is _END:
                    break
                chunks.append(chunk)
                yield chunk
        finally:
            if chunks:
                self._finish(chunks)
            if hasattr(source, "aclose"):
                await source.aclose()

    def _answer(self) -> Any:
        given = self._given
        if isinstance(given, Failure):
            self._fail(given.error)
            raise given.error
        if isinstance(given, Consult):
            with self._real(), setting(SCOPE, self._inside._replace(unfenced=True)):
                given = given.model.complete(given.request)
        return self._write(given)

    async def _aanswer(self) -> Any:
        if isinstance(self._given, Failure) and self._given.patience:
            with self._real():
                await anyio.sleep(self._given.patience)
        return await in_worker(self._answer) if isinstance(self._given, Consult) else self._answer()

    @contextmanager
    def _real(self, chunks: list[Any] | None = None) -> Iterator[None]:
        try:
            with setting(SCOPE, self._inside):
                yield
        except BaseException as error:
            if chunks:
                chunks.clear()  # a stream that broke has no result
            self._fail(error)
            raise
