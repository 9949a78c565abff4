"""What `interfaces` runs of the Python API. Each imports no more than a user's script would."""

import math
import subprocess
import sys
import time
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import data_pipeline
import w2b_tf

read = data_pipeline.read
_W2B = (sys.executable, "-m", "w2b_tf")


def _take(results: Iterable[object]) -> None:
    for i, _ in enumerate(results):
        if not i:
            print("The first result.", flush=True)


def predict(capture: str) -> None:
    _take(w2b_tf.load().predict(capture))


def step(capture: str, frames: int, estimator: Any = None) -> None:
    from data_pipeline.channels import Channels

    recording, estimator = read(capture), estimator or w2b_tf.load()
    estimator.reset(channels=Channels(recording.channels, recording.intensity))
    _take(estimator.step(frame.points, frame.time_s) for frame in islice(recording, frames))


def live(capture: str, frames: int) -> None:
    _take(islice(w2b_tf.live(capture, speed=math.inf), frames))


def connect(capture: str, frames: int) -> None:
    import socket

    from data_pipeline.errors import InputError

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*_W2B, "serve", "--embedded", "--port=0", f"--rest_api_port={port}"]
    with subprocess.Popen(command, stdout=sys.stderr) as server:
        try:
            while server.poll() is None:
                try:
                    estimator = w2b_tf.connect(f"http://127.0.0.1:{port}")
                except InputError:
                    time.sleep(0.05)
                else:
                    return step(capture, frames, estimator)
            sys.exit("`w2b serve` failed.")
        finally:
            server.terminate()


def record(frames: int) -> None:
    import tempfile

    from tests.support.played_board import PlayedBoard, simulated_clouds

    with tempfile.TemporaryDirectory() as folder:
        board = PlayedBoard(Path(folder), cycle(simulated_clouds()))
        with board:
            flags = [*board.flags.split(), f"--frames={frames}", "--out=take.w2b"]
            subprocess.run([*_W2B, "record", *flags], check=True)


def train(data: str, recipe: str, run: str, steps: int) -> None:
    w2b_tf.train(data, recipe, run=run, settings={"max_steps": steps})


def call_model(run: str) -> None:
    model = w2b_tf.load_model(run)
    _take(model(inputs) for inputs, _ in w2b_tf.dataset(run))


def predict_maps(folder: str, model: str) -> None:
    from data_pipeline.heatmaps.mmvr_files import read_recording

    _take(w2b_tf.load(model).predict(read_recording(Path(folder))))
