"""Bounds the REST port's connections, so that silent clients cannot use up the process's files."""

import asyncio
import logging
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from w2b_tf.serving.server.api import IDLE_S, most_connections

# aiohttp would log a traceback for every client that does not speak HTTP.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL)


class Connections:
    """A connection is idle, whatever it sends, until it has sent the whole head of a request."""

    def __init__(self) -> None:
        self._open: set[asyncio.Transport] = set()
        self._idle: dict[asyncio.Transport, asyncio.TimerHandle] = {}  # The longest idle first.

    async def listen(self, runner: web.AppRunner, host: str, port: int) -> asyncio.Server:
        loop, server, most = asyncio.get_running_loop(), runner.server, most_connections()
        assert server
        owner = self

        class Connection(web.RequestHandler):
            def connection_made(self, transport: Any) -> None:
                super().connection_made(transport)
                self.counted = transport
                owner._admit(transport, most)

            def connection_lost(self, error: BaseException | None) -> None:
                owner._forget(self.counted)
                super().connection_lost(error)

        def connection() -> Connection:
            return Connection(server, loop=loop, logger=_SILENT, access_log=_SILENT)

        # asyncio accepts a whole backlog at once, some turns of the loop before any is counted.
        listener = await loop.create_server(connection, host, port, backlog=most // 8)
        for each in listener.sockets:
            with each.dup() as same:
                same.listen(1024)  # The system's queue takes no files, and spares clients a retry.
        return listener

    @web.middleware
    async def in_use(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        transport = request.transport
        if transport in self._idle:
            self._idle.pop(transport).cancel()
        try:
            return await handler(request)
        finally:
            if transport in self._open:
                self._rest(transport)

    def _admit(self, transport: asyncio.Transport, most: int) -> None:
        self._open.add(transport)
        self._rest(transport)
        if len(self._open) > most:
            self._drop(next(iter(self._idle)))

    def _rest(self, transport: asyncio.Transport) -> None:
        loop = asyncio.get_running_loop()
        self._idle[transport] = loop.call_later(IDLE_S, self._drop, transport)

    def _drop(self, transport: asyncio.Transport) -> None:
        self._forget(transport)
        transport.abort()  # `close` would wait for a client that does not read.

    def _forget(self, transport: asyncio.Transport) -> None:
        self._open.discard(transport)
        if timer := self._idle.pop(transport, None):
            timer.cancel()
