"""Puts a model behind the two ports, until a signal comes."""

import asyncio
import gc
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from w2b_tf.serving.server import stock
from w2b_tf.serving.server.api import Backend
from w2b_tf.serving.server.embedded import embedded
from w2b_tf.serving.server.ports import EVERYWHERE, ServerPorts
from w2b_tf.serving.server.rest import serve_rest
from w2b_tf.serving.server.rpc import serve_grpc


def serve(folder: Path, name: str, ports: ServerPorts, use_stock: bool) -> None:
    gc.freeze()  # Or each full collection stalls requests while it walks TensorFlow's modules.
    with suppress(asyncio.CancelledError):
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
