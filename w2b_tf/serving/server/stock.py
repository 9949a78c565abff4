"""`tensorflow_model_server`, which can listen on every interface or on a Unix socket, no other."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays
from w2b_tf.inference.client import with_a_point
from w2b_tf.serving.server import configs
from w2b_tf.serving.server.api import Message, RequestError, Signatures
from w2b_tf.serving.server.checked_versions import checked_versions
from w2b_tf.serving.server.tensors import to_proto

BINARY = "tensorflow_model_server"
TIMEOUT_S = 30


@asynccontextmanager
async def stock_process(folder: Path, name: str, *listening: str) -> AsyncIterator[None]:
    """Runs it for as long as the block does, and ends the block if it stops."""
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        await stack.enter_async_context(checked_versions(folder, checked := Path(scratch, "model")))
        # The export's own models.config has the path within a container.
        models, batching = Path(scratch, configs.MODELS), folder.resolve() / configs.BATCHING
        models.write_text(configs.models_text(name, str(checked)))
        if not batching.exists():
            batching = Path(scratch, configs.BATCHING)
            batching.write_text(configs.BATCHING_TEXT)
        process = await asyncio.create_subprocess_exec(
            BINARY,
            *listening,
            f"--model_config_file={models}",
            "--enable_batching=true",
            f"--batching_parameters_file={batching}",
        )
        block, ended = asyncio.current_task(), asyncio.create_task(process.wait())
        assert block
        ended.add_done_callback(lambda _: ended.cancelled() or block.cancel())
        try:
            yield
        except asyncio.CancelledError:
            if not ended.done() or block.cancelling() > 1:  # Ctrl-C reaches both processes.
                raise
            raise InputError(
                f"{BINARY} stopped with status {process.returncode}. Its own messages say why. "
                "Add --embedded to serve without it."
            ) from None
        finally:
            ended.cancel()
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()


class Relay:
    """Passes calls on to a TF Serving."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._predictions, self._models = PredictionServiceStub(channel), ModelServiceStub(channel)

    async def status(self, spec: Message) -> Message:
        return await _call(self._models.GetModelStatus, GetModelStatusRequest(model_spec=spec))

    async def signatures(self, spec: Message) -> tuple[int, Signatures]:
        request = metadata_pb2.GetModelMetadataRequest(
            model_spec=spec, metadata_field=["signature_def"]
        )
        response = await _call(self._predictions.GetModelMetadata, request)
        found = metadata_pb2.SignatureDefMap.FromString(response.metadata["signature_def"].value)
        return response.model_spec.version.value, found.signature_def

    async def run(self, spec: Message, inputs: Arrays) -> tuple[int, Arrays]:
        request = PredictRequest(model_spec=spec)
        for name, values in with_a_point(inputs).items():
            to_proto(values, request.inputs[name])
        response = await _call(self._predictions.Predict, request)
        outputs = {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
        return response.model_spec.version.value, outputs


async def _call(method: Callable, request: Message) -> Message:
    try:
        return await method(request, timeout=TIMEOUT_S)
    except grpc.aio.AioRpcError as error:
        raise RequestError(error.details() or error.code().name, error.code()) from None


@asynccontextmanager
async def relayed(folder: Path, name: str) -> AsyncIterator[Relay]:
    """The stock server with no port of its own, on a socket that only this user can open."""
    with tempfile.TemporaryDirectory() as private:
        socket = Path(private, "grpc")
        listening = "--port=0", "--rest_api_port=0", f"--grpc_socket_path={socket}"
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 500)]
        async with (
            stock_process(folder, name, *listening),
            grpc.aio.insecure_channel(f"unix:{socket}", options) as channel,
        ):
            await channel.channel_ready()  # It listens once the model has loaded.
            yield Relay(channel)
