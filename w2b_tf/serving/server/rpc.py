"""TF Serving's gRPC API: Predict, GetModelMetadata and GetModelStatus."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import grpc
from google.protobuf.message import DecodeError
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from data_pipeline.errors import InputError
from w2b_tf.serving.server import tensors
from w2b_tf.serving.server.api import (
    IDLE_S,
    MOST_AT_ONCE,
    MOST_BYTES,
    Backend,
    Message,
    RequestError,
    find_signature,
    most_connections,
)

HANDSHAKE_S = 5
Call = Callable[[Backend, Message], Awaitable[Message]]


@asynccontextmanager
async def serve_grpc(backend: Backend, address: str) -> AsyncIterator[None]:
    services = {
        "tensorflow.serving.PredictionService": {
            "Predict": _handler(backend, PredictRequest, _predict),
            "GetModelMetadata": _handler(backend, metadata_pb2.GetModelMetadataRequest, _metadata),
        },
        "tensorflow.serving.ModelService": {
            "GetModelStatus": _handler(backend, GetModelStatusRequest, _status),
        },
    }
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(*service) for service in services.items()],
        options=[
            ("grpc.max_receive_message_length", MOST_BYTES),
            ("grpc.max_allowed_incoming_connections", most_connections()),
            ("grpc.server_handshake_timeout_ms", int(1000 * HANDSHAKE_S)),
            ("grpc.max_connection_idle_ms", int(1000 * IDLE_S)),
            # By default gRPC shares a port with another server, and each gets some of the clients.
            ("grpc.so_reuseport", 0),
        ],
        maximum_concurrent_rpcs=MOST_AT_ONCE,
    )
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"{address}: cannot listen there. Choose another --port.") from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=5)


def _handler(backend: Backend, kind: Message, call: Call) -> grpc.RpcMethodHandler:
    """It parses the bytes itself, since gRPC reports those that it cannot as the server's fault."""

    async def handle(data: bytes, context: grpc.aio.ServicerContext) -> bytes:
        try:
            return (await call(backend, kind.FromString(data))).SerializeToString()
        except DecodeError:
            refusal = RequestError(f"The message is not a {kind.DESCRIPTOR.full_name}.")
        except RequestError as error:
            refusal = error
        context.set_code(refusal.code)
        context.set_details(str(refusal))
        return b""

    return grpc.unary_unary_rpc_method_handler(handle)


async def _predict(backend: Backend, request: Message) -> Message:
    spec = request.model_spec
    signature = await find_signature(backend, spec)
    wanted = set(request.output_filter or signature.outputs)
    if not wanted <= set(signature.outputs):
        raise RequestError(f"The outputs are {sorted(signature.outputs)}, not {sorted(wanted)}.")
    inputs = tensors.read_inputs(request.inputs, signature, tensors.from_proto)
    response = PredictResponse(model_spec=spec)
    response.model_spec.version.value, outputs = await backend.run(spec, inputs)
    for name in wanted:
        tensors.to_proto(outputs[name], response.outputs[name])
    return response


async def _metadata(backend: Backend, request: Message) -> Message:
    if set(request.metadata_field) != {"signature_def"}:
        raise RequestError('metadata_field must be "signature_def".')
    response = metadata_pb2.GetModelMetadataResponse(model_spec=request.model_spec)
    response.model_spec.version.value, signatures = await backend.signatures(request.model_spec)
    response.metadata["signature_def"].Pack(metadata_pb2.SignatureDefMap(signature_def=signatures))
    return response


async def _status(backend: Backend, request: Message) -> Message:
    return await backend.status(request.model_spec)
