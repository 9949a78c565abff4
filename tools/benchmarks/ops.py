"""FPS, KNN and Chamfer beside their peers."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import fpsample
import numpy as np
import torch
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

from data_pipeline.loading.examples import spread_over
from data_pipeline.records import XYZ
from data_pipeline.store.points import Store
from tools.benchmarks import torch_network
from tools.benchmarks.common import extra_peak_mb, in_new_process, table
from w2b_tf.families.pose.data import PoseData
from w2b_tf.models.config import InputConfig
from w2b_tf.ops import numpy as ours
from w2b_tf.timing import median_seconds
from w2b_tf.training.run import Run

CENTRES, NEIGHBOURS, BATCH = 96, 32, 192
Clouds = list[np.ndarray]


class Case(NamedTuple):
    examples: int
    ours: Callable[..., object]
    peers: dict[str, Callable[[], object]]


def padded(clouds: Clouds) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array([len(cloud) for cloud in clouds])
    return np.stack([np.pad(c, [(0, lengths.max() - len(c)), (0, 0)]) for c in clouds]), lengths


def each(function: Callable[..., Any], *columns: list) -> Callable[[], object]:
    return lambda: list(map(function, *columns))


def tensors(clouds: Clouds) -> list[torch.Tensor]:
    """One batch where the clouds are of one size. PyTorch has no lengths, so else one each."""
    groups = [clouds] if len(set(map(len, clouds))) == 1 else [[cloud] for cloud in clouds]
    return [torch.tensor(np.stack(group)) for group in groups]


def fps_case(clouds: Clouds) -> Case:
    points, lengths = padded(clouds)
    counts = np.minimum(lengths, CENTRES).tolist()
    bucket = fpsample.bucket_fps_kdline_sampling
    peers = {
        "fpsample": each(fpsample.fps_sampling, clouds, counts),
        "PyTorch": each(torch_network.farthest_point_sample, tensors(clouds), counts),
    }
    for height in (3, 5):
        if 2**height <= lengths.min():
            peers[f"fpsample, buckets, h={height}"] = each(
                partial(bucket, h=height), clouds, counts
            )
    return Case(len(clouds), partial(ours.farthest_point_sample, points, CENTRES, lengths), peers)


def knn_case(clouds: Clouds) -> Case:
    points, lengths = padded(clouds)
    chosen = ours.farthest_point_sample(points, CENTRES, lengths)
    queries = [cloud[ids[ids >= 0]] for cloud, ids in zip(clouds, chosen, strict=True)]
    asked, query_lengths = padded(queries)
    ks = np.minimum(lengths, NEIGHBOURS).tolist()
    peers = {
        "pykdtree": each(lambda q, c, k: KDTree(c).query(q, k), queries, clouds, ks),
        "SciPy": each(lambda q, c, k: cKDTree(c).query(q, k), queries, clouds, ks),
        "PyTorch": each(torch_network.knn, tensors(queries), tensors(clouds), ks),
    }
    call = partial(ours.knn, asked, points, NEIGHBOURS, lengths, query_lengths)
    return Case(len(clouds), call, peers)


def chamfer_case(a: Clouds, b: Clouds, per_example: int = 1) -> Case:
    def backward(x: torch.Tensor, y: torch.Tensor) -> object:
        return torch.autograd.grad(torch_network.chamfer(x, y).sum(), (x, y))

    def forward(tree: Callable[..., Any], x: np.ndarray, y: np.ndarray) -> float:
        return (tree(y).query(x)[0].mean() + tree(x).query(y)[0].mean()) / 2

    peers = {"PyTorch": each(backward, *([t.requires_grad_() for t in tensors(c)] for c in (a, b)))}
    if per_example == 1:
        peers["pykdtree, forward only"] = each(partial(forward, KDTree), a, b)
        peers["SciPy, forward only"] = each(partial(forward, cKDTree), a, b)
    (x, x_lengths), (y, y_lengths) = padded(a), padded(b)
    call = partial(ours.chamfer_with_gradients, x, y, x_lengths, y_lengths)
    return Case(len(a) // per_example, call, peers)


def real_windows(run: Run) -> Clouds:
    data = PoseData(Store(run.data_folder()), run.plan.split)
    batch = spread_over(data.windows(InputConfig(channels=XYZ), "validation"), BATCH)
    return [
        batch["points"][i][np.arange(batch["points"].shape[2]) < n[:, None]]
        for i, n in enumerate(batch["lengths"])
    ]


def random_clouds(count: int, size: int, seed: int = 0) -> Clouds:
    return list(np.random.default_rng(seed).normal(size=(count, size, 3)).astype(np.float32))


def peak_mb(size: int) -> float:
    (a,), (b,) = random_clouds(1, size), random_clouds(1, size, seed=1)
    return extra_peak_mb(
        lambda: [
            ours.farthest_point_sample(a[None], CENTRES).shape,
            ours.knn(b[None, :CENTRES], a[None], NEIGHBOURS).shape,
            ours.chamfer_with_gradients(a[None], b[None]),
        ]
    )


def gain_from_two_threads(case: Case) -> float:
    """Over the mean speed of the two cores alone, because virtual cores are seldom equally fast."""
    allowed = os.sched_getaffinity(0)
    first, second = sorted(allowed)[:2]
    gains = []
    for _ in range(15):
        speeds = []
        for cores in ({first, second}, {first}, {second}):
            os.sched_setaffinity(0, cores)
            call = partial(case.ours, threads=len(cores))
            speeds.append(1 / median_seconds({"": call}, rounds=1, seconds=0.05)[""])
        gains.append(speeds[0] / np.mean(speeds[1:]))
    os.sched_setaffinity(0, allowed)
    return float(np.median(gains))


def measure(run: Run) -> str:
    usual, large, real = random_clouds(BATCH, 1024), random_clouds(8, 10240), real_windows(run)
    patches = [random_clouds(58 * BATCH, 32, seed) for seed in (0, 1)]
    cases = {
        "FPS, 1,024 points": fps_case(usual),
        "KNN, 1,024 points": knn_case(usual),
        "Chamfer, 58 patches of 32": chamfer_case(patches[0], patches[1], per_example=58),
        "FPS, MARS windows": fps_case(real),
        "KNN, MARS windows": knn_case(real),
        "Chamfer, MARS windows": chamfer_case(real, real[1:] + real[:1]),
        "FPS, 10,240 points": fps_case(large),
        "KNN, 10,240 points": knn_case(large),
        "Chamfer, 10,240 points": chamfer_case(large[:2], large[2:4]),
    }
    isas, rows, isa_rows = ours.instruction_sets(), [], []
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name, case in cases.items():
            calls = {isa: partial(case.ours, threads=1, isa=isa) for isa in isas}
            seconds = median_seconds({**calls, **case.peers}, rounds=5, seconds=0.05)
            time = {key: f"{1e6 * took / case.examples:,.1f}" for key, took in seconds.items()}
            best, peer = seconds[isas[-1]], min(case.peers, key=seconds.__getitem__)
            gains = f"{seconds[peer] / best:.1f}", f"{gain_from_two_threads(case):.2f}"
            rows.append([name, time[isas[-1]], f"{time[peer]} ({peer})", *gains])
            isa_rows.append([name, *(time[isa] for isa in isas)])
    torch.set_num_threads(threads)

    sizes = (102_400, 409_600)
    memory = " and ".join(f"{in_new_process(peak_mb, n):.0f} MB at {n:,} points" for n in sizes)
    header = ["µs an example", "Ours", "Fastest peer", "Times faster", "Gain from two threads"]
    return (
        f"{table(header, rows)}\n\n{table(['µs an example', *isas], isa_rows[:3])}\n\n"
        f"Peak memory of the three ops, above their input: {memory}."
    )
