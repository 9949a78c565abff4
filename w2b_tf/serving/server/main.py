"""Puts a model behind the two ports, until a signal comes."""

import asyncio
import gc
import logging
import signal
import time
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path

from w2b_tf.serving.server import stock
from w2b_tf.serving.server.api import Backend
from w2b_tf.serving.server.embedded import embedded
from w2b_tf.serving.server.ports import EVERYWHERE, ServerPorts
from w2b_tf.serving.server.rest import serve_rest
from w2b_tf.serving.server.rpc import serve_grpc

QUIET_S = 60


class _Rationed(logging.Filter):
    """Clients can cause errors as fast as they like, so each place logs one in QUIET_S."""

    def __init__(self) -> None:
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.ERROR:
            return True
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._quiet_until.get(place, now):
            return False
        self._quiet_until[place] = now + QUIET_S
        return True


def serve(folder: Path, name: str, ports: ServerPorts, use_stock: bool) -> None:
    gc.freeze()  # Or each full collection stalls requests while it walks TensorFlow's modules.
    with suppress(asyncio.CancelledError), ExitStack() as stack:
        for handler in logging.root.handlers:
            handler.addFilter(rationed := _Rationed())
            stack.callback(handler.removeFilter, rationed)
        asyncio.run(_serve(folder, name, ports, use_stock))


async def _serve(folder: Path, name: str, ports: ServerPorts, use_stock: bool) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)

    async with AsyncExitStack() as stack:
        if use_stock and ports.host == EVERYWHERE:
            listening = f"--port={ports.grpc}", f"--rest_api_port={ports.rest}"
            await stack.enter_async_context(stock.stock_process(folder, name, *listening))
        else:
            backend: Backend
            if use_stock:
                backend = await stack.enter_async_context(stock.relayed(folder, name))
            else:
                backend = await stack.enter_async_context(embedded(folder, name))
            if ports.grpc:
                await stack.enter_async_context(serve_grpc(backend, ports.address(ports.grpc)))
            if ports.rest:
                await stack.enter_async_context(serve_rest(backend, ports.host, ports.rest))

        print(f"Started {stock.BINARY if use_stock else 'the embedded server'} on {folder}.")
        if ports.grpc:
            print(f"gRPC: {ports.address(ports.grpc)}")
        if ports.rest:
            print(f"REST: http://{ports.address(ports.rest)}/v1/models/{name}")
        print("Ctrl-C stops it.", flush=True)
        await asyncio.Event().wait()
