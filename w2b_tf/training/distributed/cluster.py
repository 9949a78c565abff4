"""Reads TF_CONFIG, before TensorFlow is imported: its own errors for a bad one name no cause."""

import os
import re
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from data_pipeline.errors import InputError
from data_pipeline.io.files import first_fault

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})")

_Job = Literal["chief", "worker"]


class _Task(BaseModel):
    type: _Job
    index: NonNegativeInt


class _Config(BaseModel):
    cluster: dict[_Job, Annotated[list[str], Field(min_length=1)]]
    task: _Task
    rpc_layer: Literal["grpc"] = "grpc"


class Cluster(NamedTuple):
    addresses: tuple[str, ...]  # Any chief comes first.
    own: int


def read_cluster() -> Cluster | None:
    """None unless TF_CONFIG names several workers."""
    text = os.environ.get("TF_CONFIG", "")
    if "".join(text.split()) in ("", "{}"):
        return None
    try:
        config = _Config.model_validate_json(text)
    except ValidationError as error:
        raise _refusal(first_fault(error).replace(".[key]", "")) from error

    chiefs, workers = config.cluster.get("chief", []), config.cluster.get("worker", [])
    addresses, task = (*chiefs, *workers), config.task
    if len(chiefs) > 1:
        raise _refusal(f"cluster.chief lists {len(chiefs)} addresses, and there can be only one")
    for address in addresses:
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match[1]) < 2**16:
            raise _refusal(f"{address!r} is not a host and a port from 1 to 65535")
        if addresses.count(address) > 1:
            raise _refusal(f"{address} is listed twice")
    if task.index >= (listed := len(config.cluster.get(task.type, []))):
        raise _refusal(
            f"task.index is {task.index}, counting from 0, but cluster.{task.type} lists {listed}"
        )
    own = task.index + (len(chiefs) if task.type == "worker" else 0)
    return Cluster(addresses, own) if len(addresses) > 1 else None


def require_private(cluster: Cluster, is_private: bool) -> None:
    """TensorFlow's server takes only the port from its address, and has no setting for the host."""
    if not is_private:
        address = cluster.addresses[cluster.own]
        raise InputError(
            f"TF_CONFIG: TensorFlow cannot listen at {address} alone. It opens that port on every "
            "network interface, and whoever reaches it can run code as you. If only trusted "
            "machines can reach this one, add --private_network. Or unset TF_CONFIG to train alone."
        )


def _refusal(fault: str) -> InputError:
    return InputError(f"TF_CONFIG: {fault}. Unset it to train alone, or write it as {_EXAMPLE}.")
