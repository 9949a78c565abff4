"""Stands in for the viewer's page: it keeps what the server says of each node and control."""

import time
from collections import defaultdict
from contextlib import contextmanager

import msgpack
import numpy as np
import viser
import zstandard
from websockets.sync.client import connect

DEADLINE_S = 60
_CAMERA = {"wxyz": (1, 0, 0, 0), "position": (0, 0, 0), "look_at": (0, 1, 0), "fov": 1}
_CAMERA |= {"up_direction": (0, 0, 1), "near": 0.1, "far": 9, "image_height": 1, "image_width": 1}


@contextmanager
def opened(url, origin=None):
    address, protocol = url.replace("http", "ws"), f"viser-v{viser.__version__}"
    options = {"origin": origin or url, "proxy": None, "open_timeout": DEADLINE_S}
    with connect(address, subprotocols=[protocol], max_queue=None, **options) as socket:
        page = Page(socket)
        page.send("ViewerCameraMessage", **_CAMERA)
        yield page


class Page:
    def __init__(self, socket):
        self.socket, self.things = socket, defaultdict(dict)

    def send(self, kind, **fields):
        self.socket.send(msgpack.packb({"type": kind, **fields}))

    def control(self, label):
        return next((t for t in self.things.values() if t.get("label") == label), {})

    def set(self, label, value):
        self.send("GuiUpdateMessage", uuid=self.control(label)["uuid"], updates={"value": value})

    @property
    def markup(self):
        return "".join(thing.get("content", "") for thing in self.things.values())

    def wait_for(self, text):
        self.wait_until(lambda: text in self.markup)

    def wait_until(self, condition):
        deadline = time.monotonic() + DEADLINE_S
        while not condition():
            for message in _messages(self.socket.recv(deadline - time.monotonic())):
                thing = self.things[message.get("name") or message.get("uuid")]
                thing |= message | message.get("props", {}) | message.get("updates", {})


def _messages(data):
    offset = 16 + int.from_bytes(data[8:16], "little")
    packed, buffers = zstandard.decompress(data[16:offset]), []
    for length in msgpack.unpackb(packed)["binaryBufferLengths"]:
        offset += -offset % 8
        buffers.append(data[offset : (offset := offset + length)])

    def array(fields):
        index = fields.get("__binary_index")
        return fields if index is None else np.frombuffer(buffers[index], fields["dtype"])

    return msgpack.unpackb(packed, object_hook=array)["messages"]
