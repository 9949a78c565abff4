"""Points, skeletons and labels in 3D on a timeline, in a browser. It needs the extra `view`."""

import asyncio
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

import numpy as np
from absl import logging

from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.records import Frame
from data_pipeline.skeletons import Skeleton
from w2b_tf.inference.person import Person
from w2b_tf.viz.controls import Controls
from w2b_tf.viz.drawing import Drawing
from w2b_tf.viz.local_server import DEFAULT_PORT, HOST, check_viewer, local_server
from w2b_tf.viz.moments import Clip, Moment, occupied
from w2b_tf.viz.timeline import Timeline

if TYPE_CHECKING:
    import viser

_TICK_S = 1 / 30
_USUAL_PLACE = np.array([[-1.0, 1.0, 0.0], [1.0, 3.0, 2.0]])


class Viewer:
    """Serves its page at `url` while it is entered. It shows what `show` is given, or a `clip`.

    The server's thread draws, so a slow or absent browser never holds up the caller.
    """

    def __init__(
        self,
        skeleton: Skeleton | None,
        mounting: Mounting | None = None,
        port: int = DEFAULT_PORT,
        clip: Clip | None = None,
    ) -> None:
        check_viewer(port)
        self.url = ""
        self._skeleton, self._port, self._clip = skeleton, port, clip
        self._mounting = mounting or Mounting(LEVEL_HEIGHT_M)
        self._follows_estimate = mounting is None and clip is None
        self._timeline = Timeline(clip.moments if clip else None)

    @classmethod
    def of_clip(cls, clip: Clip, port: int = DEFAULT_PORT) -> Self:
        return cls(clip.skeleton, clip.mounting or clip.guessed_mounting, port, clip)

    def show(self, frame: Frame, people: Sequence[Person]) -> None:
        self._timeline.add(Moment.of(frame, people))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            server = stack.enter_context(local_server(self._port))
            stopping = threading.Event()
            drawing = self._keep_drawing(server, *self._furnish(server), stopping)
            task = asyncio.run_coroutine_threadsafe(drawing, server.get_event_loop())
            task.add_done_callback(Future.result)  # Logs an error at once.
            stack.callback(task.result)
            stack.callback(stopping.set)
            self.url = f"http://{HOST}:{server.get_port()}"
            logging.info("Open %s in a browser.", self.url)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _furnish(self, server: "viser.ViserServer") -> tuple[Drawing, Controls]:
        clip = self._clip
        drawing = Drawing(server.scene, self._skeleton, clip.label_skeleton if clip else None)
        has_radar = clip is None or clip.has_radar
        if has_radar:
            drawing.add_radar(self._mounting)
        layers = [
            ("Points", "points", has_radar),
            ("Skeletons", "people", self._skeleton),
            ("90% radius", "radius", clip.has_radius if clip else True),
            ("Labels", "labels", clip and clip.label_skeleton),
        ]
        switches = {label: drawing.layers[name] for label, name, present in layers if present}
        controls = Controls(server.gui, clip.title if clip else "Live", self._timeline, switches)

        low, high = self._mounting.to_room(occupied(clip.moments)) if clip else _USUAL_PLACE
        distance = 2.2 + 0.6 * float(np.linalg.norm(high - low))
        server.initial_camera.look_at = middle = (low + high) / 2
        server.initial_camera.position = middle + distance * np.array([0.35, -0.9, 0.25])
        server.initial_camera.fov = np.radians(50)
        return drawing, controls

    async def _keep_drawing(
        self,
        server: "viser.ViserServer",
        drawing: Drawing,
        controls: Controls,
        stopping: threading.Event,
    ) -> None:
        drawn, before = None, time.monotonic()
        while not stopping.is_set():
            await asyncio.sleep(_TICK_S)
            now = time.monotonic()
            elapsed_s, before = min(now - before, 1.0), now
            # With no page open, a clip waits at its start and `live` spends nothing on drawing.
            if not server.get_clients():
                continue
            if place := self._timeline.advance(elapsed_s * controls.speed):
                with server.atomic():
                    controls.update(place)
                    if place.position != drawn:
                        found = place.moment.mounting
                        if self._follows_estimate and found and found != self._mounting:
                            self._mounting = found
                            drawing.add_radar(found)
                        drawing.draw(place.moment.in_room(self._mounting))
                drawn = place.position
