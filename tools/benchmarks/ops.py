"""FPS, KNN and Chamfer beside their peers: python -m tools.benchmarks.ops MARS"""

import argparse
import os
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import fpsample
import numpy as np
import torch
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from threadpoolctl import threadpool_limits

from data_pipeline.formats import read_dataset
from data_pipeline.options import Options
from data_pipeline.store.points import Store
from tools.benchmarks import torch_network
from tools.benchmarks.common import extra_peak_mb, in_new_process, table
from tools.real_data import recordings_of
from w2b_tf import ops as tensorflow_ops
from w2b_tf.ops import numpy as ours
from w2b_tf.timing import median_seconds
from w2b_tf.training.run import Run

CENTRES, NEIGHBOURS, BATCH = 96, 32, 192
# Clouds, points, centres and neighbours. The kernels were not tuned on the last two.
SIZES = [
    (BATCH, 1024, CENTRES, NEIGHBOURS),
    (8, 10_240, CENTRES, NEIGHBOURS),
    (BATCH, 300, 48, 12),
    (2, 25_000, 384, 20),
]
Clouds = list[np.ndarray]
Call = Callable[[], object]


class Case(NamedTuple):
    examples: int
    op: str
    arguments: tuple
    peers: dict[str, dict[str, Call]]  # By library, and then by its settings.

    def ours(self, **how: Any) -> object:
        return getattr(ours, self.op)(*self.arguments, **how)


def padded(clouds: Clouds) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array([len(cloud) for cloud in clouds], np.int32)
    return np.stack([np.pad(c, [(0, lengths.max() - len(c)), (0, 0)]) for c in clouds]), lengths


def each(function: Callable[..., Any], *columns: list) -> Call:
    return lambda: list(map(function, *columns))


def tensors(clouds: Clouds) -> list[torch.Tensor]:
    """One batch where the clouds are of one size. PyTorch has no lengths, so else one each."""
    groups = [clouds] if len(set(map(len, clouds))) == 1 else [[cloud] for cloud in clouds]
    return [torch.tensor(np.stack(group)) for group in groups]


def fps_case(clouds: Clouds, centres: int) -> Case:
    points, lengths = padded(clouds)
    counts, starts = np.minimum(lengths, centres).tolist(), [0] * len(clouds)
    settings = {"plain": each(fpsample.fps_sampling, clouds, counts, starts)}
    for height in range(1, 10):
        heights = np.minimum(np.log2(lengths), height).astype(int).tolist()
        settings[f"buckets, h={height}"] = each(
            fpsample.bucket_fps_kdline_sampling, clouds, counts, heights, starts
        )
    planes = [batch.mT.contiguous().mT for batch in tensors(clouds)]  # Three times as fast as rows.
    peers = {
        "fpsample": settings,
        "PyTorch": {"eager": each(torch_network.farthest_point_sample, planes, counts)},
    }
    return Case(len(clouds), "farthest_point_sample", (points, centres, lengths), peers)


def knn_case(clouds: Clouds, centres: int, k: int) -> Case:
    points, lengths = padded(clouds)
    chosen = ours.farthest_point_sample(points, centres, lengths)
    queries = [cloud[ids[ids >= 0]] for cloud, ids in zip(clouds, chosen, strict=True)]
    asked, query_lengths = padded(queries)
    ks = np.minimum(lengths, k).tolist()

    def by_tree(build: Callable[..., Any], *leaves: int) -> dict[str, Call]:
        def search(leaf: int, q: np.ndarray, cloud: np.ndarray, k: int) -> object:
            return build(cloud, leaf).query(q, k)

        return {f"leaves of {n}": each(partial(search, n), queries, clouds, ks) for n in leaves}

    def by_faiss(blas: bool, reservoir: bool) -> object:
        faiss.cvar.distance_compute_blas_threshold = 1 if blas else 2**30
        faiss.cvar.distance_compute_min_k_reservoir = 1 if reservoir else 2**30
        return list(map(faiss.knn, queries, clouds, ks))

    peers: dict[str, dict[str, Call]] = {
        "pykdtree": by_tree(KDTree, 16, 32, 64, 128, 256),
        "SciPy": by_tree(partial(cKDTree, compact_nodes=False, balanced_tree=False), 16, 64, 256),
        "faiss": {
            f"{distances}, {selection}": partial(by_faiss, blas, reservoir)
            for distances, blas in (("BLAS", True), ("direct", False))
            for selection, reservoir in (("reservoir", True), ("heap", False))
        },
        "PyTorch": {"eager": each(torch_network.knn, tensors(queries), tensors(clouds), ks)},
    }
    return Case(len(clouds), "knn", (asked, points, k, lengths, query_lengths), peers)


def chamfer_case(a: Clouds, b: Clouds, per_example: int = 1) -> Case:
    def backward(x: torch.Tensor, y: torch.Tensor) -> object:
        return torch.autograd.grad(torch_network.chamfer(x, y).sum(), (x, y))

    def forward(tree: Callable[..., Any], x: np.ndarray, y: np.ndarray) -> float:
        return (tree(y).query(x)[0].mean() + tree(x).query(y)[0].mean()) / 2

    pairs = ([t.requires_grad_() for t in tensors(c)] for c in (a, b))
    # Its matrix of distances takes seconds for large clouds.
    peers = {"PyTorch": {"eager": each(backward, *pairs)}} if len(a[0]) < 2000 else {}
    if per_example == 1:
        peers["pykdtree"] = {"forward only": each(partial(forward, KDTree), a, b)}
        peers["SciPy"] = {"forward only": each(partial(forward, cKDTree), a, b)}
    (x, x_lengths), (y, y_lengths) = padded(a), padded(b)
    return Case(
        len(a) // per_example, "chamfer_with_gradients", (x, y, x_lengths, y_lengths), peers
    )


def real_windows(frames: Clouds) -> Clouds:
    starts = np.linspace(0, len(frames) - 4, BATCH, dtype=int)
    return [np.concatenate(frames[start : start + 4]) for start in starts]


def real_clouds(frames: Clouds, count: int, size: int) -> Clouds:
    """The points of as many frames in a row as it takes."""
    points = np.concatenate(frames)
    return [points[i : i + size] for i in np.linspace(0, len(points) - size, count, dtype=int)]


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


def all_cases(frames: Clouds) -> dict[str, Case]:
    frames = list(map(np.ascontiguousarray, frames))  # Or most of the libraries would copy them.
    windows = real_windows(frames)
    inputs = {
        f"{size:,} {kind} points": (make(count, size), centres, k)
        for count, size, centres, k in SIZES
        for kind, make in (("random", random_clouds), ("MARS", partial(real_clouds, frames)))
    }
    inputs["MARS windows"] = windows, CENTRES, NEIGHBOURS
    patches, large = random_clouds(2 * 58 * BATCH, 32), random_clouds(2, 10_240)
    return {
        **{f"FPS, {n} of {name}": fps_case(c, n) for name, (c, n, _) in inputs.items()},
        **{f"KNN, {n} x {k} of {name}": knn_case(c, n, k) for name, (c, n, k) in inputs.items()},
        "Chamfer, 58 patches of 32": chamfer_case(patches[::2], patches[1::2], per_example=58),
        "Chamfer, MARS windows": chamfer_case(windows, windows[1:] + windows[:1]),
        "Chamfer, 10,240 random points": chamfer_case(large[:1], large[1:]),
    }


def at_its_best(library: str, settings: dict[str, Call]) -> tuple[str, Call]:
    def seconds(name: str) -> float:
        return min(timeit.repeat(settings[name], timer=time.thread_time, repeat=2, number=1))

    best = min(settings, key=seconds) if len(settings) > 1 else next(iter(settings))
    return f"{library}, {best}", settings[best]


def side_by_side(frames: Clouds) -> str:
    """Needs a process of its own, since it holds TensorFlow to one thread."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    torch.set_num_threads(1)
    isas = ours.instruction_sets()[:0:-1]  # The widest first. No processor needs the scalar code.
    rows, detail_rows, libraries = [], [], ("fpsample", "pykdtree", "SciPy", "faiss", "PyTorch")
    with threadpool_limits(1):
        for name, case in all_cases(frames).items():
            calls: dict[str, Call] = {isa: partial(case.ours, threads=1, isa=isa) for isa in isas}
            if op := getattr(tensorflow_ops, case.op, None):
                given = [a if isinstance(a, int) else tf.constant(a) for a in case.arguments]
                calls["TensorFlow"] = partial(op, *given)
            peers = dict(at_its_best(*peer) for peer in case.peers.items())
            seconds = median_seconds({**calls, **peers}, rounds=5, seconds=0.015)
            us = {key: f"{1e6 * took / case.examples:,.1f}" for key, took in seconds.items()}
            peer = min(peers, key=seconds.__getitem__)
            beside = [
                f"{us[key]} ({seconds[peer] / seconds[key]:.1f} times)" if key in us else ""
                for key in (*isas, "TensorFlow")
            ]
            rows.append([name, f"{us[peer]} ({peer})", *beside])
            others = {key.split(",")[0]: us[key] for key in peers}
            detail_rows.append([name, *(others.get(library, "") for library in libraries)])
    header = ["µs an example", "Fastest peer", *isas, f"TensorFlow, {isas[0]}"]
    return f"{table(header, rows)}\n\n{table(['µs an example', *libraries], detail_rows)}"


def report(frames: Clouds) -> str:
    usual = random_clouds(BATCH, 1024)
    fps, knn = fps_case(usual, CENTRES), knn_case(usual, CENTRES, NEIGHBOURS)
    gains = f"FPS {gain_from_two_threads(fps):.2f} and KNN {gain_from_two_threads(knn):.2f}"
    sizes = (102_400, 409_600)
    memory = " and ".join(f"{in_new_process(peak_mb, n):.0f} MB at {n:,} points" for n in sizes)
    return (
        f"{in_new_process(side_by_side, frames)}\n\n"
        f"At 1,024 points, two threads make {gains} times as fast.\n"
        f"Peak memory of the three ops, above their input: {memory}."
    )


def measure(run: Run) -> str:
    store = Store(run.data_folder())
    return report([store.frame(i).points[:, :3] for i in range(len(store.index))])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.ops")
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    recordings = recordings_of(read_dataset(parser.parse_args().mars, "mars", Options()))
    print(report([frame.points[:, :3] for recording in recordings for frame in recording]))


if __name__ == "__main__":
    main()
