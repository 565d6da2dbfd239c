"""One warm process of a runtime, with its gateway and its throwaway folder."""

import json
import os
import socket
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import anyio.to_thread

from dyeline.kit import unfenced
from dyeline_gateway.child import POLL, Child
from dyeline_gateway.runtime import Runtime, Setup, Site
from dyeline_gateway.server import Gateway, Listener


class Process:
    def __init__(self, runtime: Runtime, setup: Setup) -> None:
        self._runtime = runtime
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="dyeline-"))).resolve()
            gateway = stack.enter_context(closing(Gateway(setup.tools)))
            with socket.create_server(("127.0.0.1", 0)) as free:
                site = self.site = Site(folder, gateway, free.getsockname()[1])
            for part in (site.home, site.workspace, folder / "tmp"):
                part.mkdir()
            launch = runtime.launch(setup, site)
            environment = {
                "PATH": os.defpath,
                "HOME": str(site.home),
                "TMPDIR": str(folder / "tmp"),
                "LANG": "C.UTF-8",
                "TZ": "UTC",
                "NO_COLOR": "1",
                "DO_NOT_TRACK": "1",
                **launch.environment,
            }
            self.child = Child(
                runtime.name,
                launch.words,
                environment,
                cwd=site.workspace,
                litter=[folder, *launch.litter],
            )
            stack.callback(self.child.close)
            self.close = stack.pop_all().close

    async def ready(self) -> None:
        while self.child.running:
            with suppress(OSError, HTTPException):
                if (await self._request("/readyz"))[0] == 200:
                    return
            await anyio.sleep(10 * POLL)
        raise self.child.crash()

    async def say(self, text: str, session: str, listener: Listener) -> str:
        """One turn, during which the gateway passes calls to the listener."""
        body = {"model": self._runtime.name, "messages": [{"role": "user", "content": text}]}
        self.site.gateway.listener = listener
        try:
            status, data = await self._request("/v1/chat/completions", json.dumps(body), session)
        except (OSError, HTTPException) as error:
            raise self.child.crash("broke off the turn") from error
        finally:
            self.site.gateway.listener = None
        try:
            return str(json.loads(data)["choices"][0]["message"]["content"])
        except (ValueError, LookupError, TypeError):
            said = data[:300].decode(errors="replace")
            raise self.child.crash(f"answered {status} {said}") from None

    async def _request(
        self, path: str, body: str | None = None, session: str = ""
    ) -> tuple[int, bytes]:
        send = partial(self._send, path, body, session)
        return await anyio.to_thread.run_sync(send, abandon_on_cancel=True)

    def _send(self, path: str, body: str | None, session: str) -> tuple[int, bytes]:
        headers = {
            "Authorization": f"Bearer {self.site.gateway.token}",
            "Content-Type": "application/json",
            self._runtime.session_header: session,
        }
        with unfenced(), closing(HTTPConnection("127.0.0.1", self.site.port)) as connection:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
