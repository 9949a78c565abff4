"""What the REST and gRPC fronts ask of whatever holds the model, and how a request is refused."""

import resource
from collections.abc import Mapping
from typing import Any, Protocol

from grpc import StatusCode

from data_pipeline.windows import Arrays

MOST_BYTES = 4 << 20
MOST_VALUES = MOST_BYTES // 4  # In one tensor: gRPC can declare a vast one in a few bytes.
MOST_AT_ONCE = 256  # Requests in progress on each port.
IDLE_S = 30  # A connection with no request in progress is closed after this.

Message = Any  # Of a protocol buffer. The generated classes have no type information.
Signatures = Mapping[str, Message]


class RequestError(Exception):
    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message[:500])  # It may quote the request, and must fit a gRPC trailer.
        self.code = code


class Backend(Protocol):
    """Each call takes a `ModelSpec`. The last two also give the version that answered."""

    async def status(self, spec: Message) -> Message: ...

    async def signatures(self, spec: Message) -> tuple[int, Signatures]: ...

    async def run(self, spec: Message, inputs: Arrays) -> tuple[int, Arrays]: ...


def most_connections() -> int:
    """On each port. Together they leave the process half of the files that it may open."""
    return min(1024, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)


async def find_signature(backend: Backend, spec: Message) -> Message:
    """Also fills in the signature's name, where `spec` leaves it to the default."""
    spec.signature_name = spec.signature_name or "serving_default"
    _, signatures = await backend.signatures(spec)
    if spec.signature_name not in signatures or spec.signature_name.startswith("__"):
        names = ", ".join(sorted(name for name in signatures if not name.startswith("__")))
        raise RequestError(
            f"The signatures are {names}, not {spec.signature_name!r}.",
            StatusCode.FAILED_PRECONDITION,
        )
    return signatures[spec.signature_name]
