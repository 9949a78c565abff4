"""The embedded server on loopback: python -m tools.benchmarks.serving [EXPORT]

Each client is a radar that sees one simulated person, and carries that person's state. A latency
runs from when the frame was due, so a client that falls behind has that counted. Linux only.
"""

import argparse
import gc
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.channels import Channels
from data_pipeline.io.processes import cores
from data_pipeline.records import Recording
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support.servers import free_ports
from tools.benchmarks.common import in_new_process, memory_mb, table
from w2b_tf.inference.card import Card
from w2b_tf.inference.client import Client
from w2b_tf.inference.export import Export, find_version
from w2b_tf.inference.served import ServedEstimator

CLIENTS, RATE = 16, 20
CHECKS = 5  # Of memory.
SWAPPING = multiprocessing.get_context("fork").Event()  # While it is set, clients go on.


class Outcome(NamedTuple):
    latencies_s: list[float]
    poses: int
    failures: int
    version: int  # The last that answered.


@contextmanager
def started(folder: Path, grpc_port: int, rest_port: int) -> Iterator[int]:
    """Yields the server's process id."""
    ports = f"--port={grpc_port}", f"--rest_api_port={rest_port}"
    command = [sys.executable, "-m", "w2b_tf", "serve", str(folder), "--embedded", *ports]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            if not server.stdout.readline():
                sys.exit("The server did not start.")
            yield server.pid
        finally:
            server.terminate()


def paced(step: Callable[[int], int], frames: int, rate: float, seed: int) -> tuple[list, int]:
    """Radars are not synchronised, so each starts at a random phase. `step` counts its poses."""
    start = time.monotonic() + 1 + np.random.default_rng(seed).uniform(0, 1 / RATE)
    latencies_s: list[float] = []
    poses = 0
    while (frame := len(latencies_s)) < frames or SWAPPING.is_set():
        due = start + frame / rate
        time.sleep(max(due - time.monotonic(), 0))
        poses += step(frame)
        latencies_s.append(time.monotonic() - due)
    return latencies_s, poses


def rest_client(url: str, scene: Recording, frames: int, rate: float, seed: int) -> Outcome:
    """All that `--server` does for a frame: tracking, the request, and looking for versions."""
    estimator, clouds = ServedEstimator(url), [frame.points for frame in scene]
    estimator.reset(channels=Channels(scene.channels, scene.intensity))

    def step(frame: int) -> int:
        return len(estimator.step(clouds[frame % len(clouds)], frame / RATE))

    return Outcome(*paced(step, frames, rate, seed), estimator.retries, estimator.version)


def rest_clients(url: str, scene: Recording, frames: int, rate: float = RATE) -> list[Outcome]:
    with multiprocessing.get_context("fork").Pool(CLIENTS) as pool:
        return pool.map(partial(rest_client, url, scene, frames, rate), range(CLIENTS), chunksize=1)


def grpc_clients(port: int, card: Card, scene: Recording, frames: int) -> list[Outcome]:
    """Through the official stubs, with no tracking, and with no version named."""
    from w2b_tf.console import import_tensorflow, log_plainly

    log_plainly()
    import_tensorflow()
    import grpc
    from tensorflow import make_tensor_proto
    from tensorflow_serving.apis.predict_pb2 import PredictRequest
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    gc.freeze()
    assert card.stream
    new_state = {name: make_tensor_proto(v) for name, v in card.stream.new_state().items()}
    columns = [scene.channels.index(name) for name in card.channels]
    inputs = [
        {
            "points": make_tensor_proto(frame.points[None][..., columns]),
            "lengths": make_tensor_proto([len(frame.points)]),
            "elapsed_s": make_tensor_proto([1 / RATE]),
        }
        for frame in scene
    ]

    def client(seed: int) -> Outcome:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        stub = PredictionServiceStub(grpc.insecure_channel(f"127.0.0.1:{port}", options))
        state, failures, version = new_state, 0, 0

        def step(frame: int) -> int:
            nonlocal state, failures, version
            spec = {"name": "w2b", "signature_name": "step"}
            request = PredictRequest(model_spec=spec, inputs=inputs[frame % len(inputs)] | state)
            try:
                response = stub.Predict(request, timeout=10)
            except grpc.RpcError:
                failures += 1
                return 0
            state = {name: response.outputs[name] for name in state}
            version = response.model_spec.version.value
            return response.outputs["valid"].bool_val[0]

        return Outcome(*paced(step, frames, RATE, seed), failures, version)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(client, range(CLIENTS)))


def add_versions(source: Path, folder: Path, url: str) -> None:
    """A good one, a broken one, and a good one that makes the server drop the first."""
    client, deadline = Client(url), time.monotonic() + 150
    for number in (2, 3, 4):
        time.sleep(3)
        draft = shutil.copytree(source, folder / ".draft")
        if number == 3:
            (draft / "saved_model.pb").write_bytes(b"cut off")
        draft.rename(folder / str(number))
        while number != 3 and number not in client.versions() and time.monotonic() < deadline:
            time.sleep(0.2)
    time.sleep(3)
    SWAPPING.clear()


def row(name: str, pid: int, clients: Callable[[], list[Outcome]]) -> list[str]:
    def server_cpu_ms() -> float:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return 1000 * sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    before, outcomes = server_cpu_ms(), clients()
    ms = 1000 * np.concatenate([outcome.latencies_s for outcome in outcomes])
    return [
        name,
        f"{len(ms):,}",
        f"{sum(outcome.poses for outcome in outcomes):,}",
        str(sum(outcome.failures for outcome in outcomes)),
        *(f"{np.percentile(ms, share):.1f}" for share in (50, 99, 100)),
        f"{(server_cpu_ms() - before) / len(ms):.1f}",
        ", ".join(map(str, sorted({outcome.version for outcome in outcomes}))),
    ]


def memory(pid: int, url: str, scene: Recording, frames: int) -> str:
    each, failures = -(-frames // (CHECKS * CLIENTS)), 0
    rows = [["0", f"{memory_mb(pid):.1f}", "0"]]
    for check in range(1, CHECKS + 1):
        failures += sum(outcome.failures for outcome in rest_clients(url, scene, each, np.inf))
        rows.append([f"{check * each * CLIENTS:,}", f"{memory_mb(pid):.1f}", str(failures)])
    return table(["Frames, as fast as they go", "Server's memory (MB)", "Failed requests"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.serving")
    parser.add_argument("export", type=Path, nargs="?", help="of a streaming model; or the shipped")
    parser.add_argument("--seconds", type=int, default=15, help="of each load, at least")
    parser.add_argument("--frames", type=int, default=100_000, help="over which to watch memory")
    flags = parser.parse_args()
    source, frames = find_version(flags.export), flags.seconds * RATE
    card = Export.read(source).card_as(Card)
    scene = simulate_activity("squat", 10, Radar(), MARS_19, seed=1)
    grpc_port, rest_port = free_ports()
    url = f"127.0.0.1:{rest_port}"

    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source, Path(scratch, "1")).parent
        with started(folder, grpc_port, rest_port) as pid:
            by_grpc = partial(in_new_process, grpc_clients, grpc_port, card, scene, frames)
            by_rest = partial(rest_clients, url, scene)
            rows = [row("gRPC", pid, by_grpc), row("`--server`", pid, partial(by_rest, frames))]
            SWAPPING.set()
            adding = multiprocessing.get_context("fork").Process(
                target=add_versions, args=(source, folder, url)
            )
            adding.start()
            swapping = "`--server`, while versions 2, 3 (broken) and 4 arrive"
            rows.append(row(swapping, pid, partial(by_rest, frames)))
            adding.join()
            header = f"{CLIENTS} clients at {RATE} Hz, on {cores()} cores", "Frames", "Poses"
            times = "p50 (ms)", "p99 (ms)", "Most (ms)", "Server's CPU a frame (ms)"
            print(table([*header, "Failed requests", *times, "Last version"], rows), end="\n\n")
            print(memory(pid, url, scene, flags.frames))


if __name__ == "__main__":
    main()
