import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from tests.support import ops_reference
from w2b_tf import ops as tensorflow_ops
from w2b_tf.ops import numpy as ops
from w2b_tf.ops import uncompiled

NATIVE = ops.instruction_sets()


@pytest.fixture(params=[*NATIVE, "numpy"])
def isa(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(ops, "_kernels", uncompiled)
    return request.param


with_and_without_a_compiler = pytest.mark.parametrize("isa", [NATIVE[-1], "numpy"], indirect=True)


@pytest.mark.parametrize("capacity", [0, 5, 150, 700])
@pytest.mark.parametrize("grid", [3, None])
def test_every_instruction_set_matches_brute_force(isa, capacity, grid):
    rng = np.random.default_rng(capacity)
    points, lengths, clouds = ops_reference.ragged(rng, capacity, grid)
    queries, query_lengths, asked = ops_reference.ragged(rng, 7, grid)

    found = ops.farthest_point_sample(points, 9, lengths, isa=isa)
    assert found.tolist() == [ops_reference.fps(cloud, 9) for cloud in clouds]
    np.testing.assert_array_equal(
        ops.knn(queries, points, 12, lengths, query_lengths, isa=isa),
        [ops_reference.knn(q, c, 12, 7) for q, c in zip(asked, clouds, strict=True)],
    )
    if isa in NATIVE:
        np.testing.assert_allclose(
            ops.chamfer_distance(points, points[::-1], lengths, lengths[::-1], isa=isa),
            list(map(ops_reference.chamfer, clouds, clouds[::-1])),
            rtol=1e-5,
        )


@pytest.mark.parametrize("capacity", [0, 20, 1500])
@pytest.mark.parametrize(("grid", "scale"), [(4, 1), (None, 1), (None, 1e19), (None, 1e-22)])
@pytest.mark.parametrize(("count", "k"), [(96, 32), (0, 3), (3, 0)])
def test_plain_numpy_groups_as_the_kernels_do(capacity, grid, scale, count, k, monkeypatch):
    rng = np.random.default_rng(capacity)
    points, lengths, _ = ops_reference.ragged(rng, capacity, grid)
    rows = np.concatenate([points * scale, rng.normal(size=(6, capacity, 2))], axis=-1)
    expected = ops.group(rows, count, k, lengths)
    monkeypatch.setattr(ops, "_kernels", uncompiled)
    for found, wanted in zip(ops.group(rows, count, k, lengths), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_group_and_gradients_match_the_portable_ops():
    rng = np.random.default_rng(0)
    points, lengths, _ = ops_reference.ragged(rng, 40, None)
    rows = np.concatenate([points, rng.normal(size=(6, 40, 2))], axis=-1)
    expected = tensorflow_ops.group(rows, 20, 8, lengths, backend="portable")
    np.testing.assert_equal(ops.group(rows, 20, 8, lengths), tuple(map(np.asarray, expected)))

    a, b = np.float32([[[0, 0, 0]]]), np.float32([[[0, 0, 0], [3, 4, 0]]])
    distance, for_a, for_b = ops.chamfer_with_gradients(a, b)
    assert distance.tolist() == [1.25]
    np.testing.assert_allclose(for_a, [[[-0.15, -0.2, 0]]], rtol=1e-6)
    np.testing.assert_allclose(for_b, [[[0, 0, 0], [0.15, 0.2, 0]]], rtol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: ops.farthest_point_sample(c[0], 2),
        lambda c: ops.farthest_point_sample(c[..., :2], 2),
        lambda c: ops.farthest_point_sample(c, -1),
        lambda c: ops.farthest_point_sample(c, 2, [1]),
        lambda c: ops.farthest_point_sample(c, 2, [1, 5]),
        lambda c: ops.farthest_point_sample(c, 2, [-1, 1]),
        lambda c: ops.farthest_point_sample(c, 2, [2**32 + 1, 1]),
        lambda c: ops.farthest_point_sample(c, 2, [1.5, 1]),
        lambda c: ops.farthest_point_sample(c, 2, threads=0),
        lambda c: ops.farthest_point_sample(c, 2, isa="mmx"),
        lambda c: ops.knn(c[:1], c, 2),
        lambda c: ops.knn(c, c, -2),
        lambda c: ops.knn(c * np.nan, c, 2),
        lambda c: ops.group(c[..., :2], 2, 2),
    ],
)
@with_and_without_a_compiler
def test_bad_input_is_refused(call, isa):
    with pytest.raises(ValueError, match=r"shape|length|negative|thread|instruction|batch|finite"):
        call(np.ones((2, 4, 3)))


@pytest.mark.parametrize("other", [np.full((2, 4, 3), np.inf), np.ones((1, 4, 3))])
def test_chamfer_refuses_bad_input(other):
    with pytest.raises(ValueError, match=r"batch|finite"):
        ops.chamfer_distance(np.ones((2, 4, 3)), other)


def test_python_runs_on_while_a_kernel_does():
    points = np.random.default_rng(0).normal(size=(50, 50_000, 3)).astype("f")
    kernel = ops._runner(threads=1).farthest_point_sample
    worker = threading.Thread(target=kernel, args=(points, np.int32([50_000] * 50), 10_000))
    worker.start()
    turns = 0
    while worker.is_alive():
        time.sleep(0)
        turns += 1
    assert turns > 20  # With the GIL held, the worker would let this thread in once or twice.


def test_a_forked_child_gets_threads_of_its_own():
    script = """
import os, numpy as np
from w2b_tf.ops.numpy import farthest_point_sample
points = np.random.default_rng(0).normal(size=(16, 1000, 3))
expected = farthest_point_sample(points, 96, threads=2)
if os.fork() == 0:
    same = (farthest_point_sample(points, 96, threads=2) == expected).all()
    print(same, len(os.listdir("/proc/self/task")), flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True 2\n"


@pytest.mark.parametrize(("hidden", "used"), [("", NATIVE[-1]), ("_numpy_kernels", "numpy")])
def test_it_needs_no_tensorflow_and_no_compiler(hidden, used):
    script = f"""
import sys, w2b_tf
sys.modules["w2b_tf.ops.{hidden}"] = None
ops = w2b_tf.ops.numpy
print(ops.knn([[[0, 0, 0]]], [[[1, 1, 1]]], 2), ops.instruction_sets()[-1])
print("tensorflow" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == f"[[[ 0 -1]]] {used}\nFalse\n"
