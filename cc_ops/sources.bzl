"""The native sources and flags. Bazel loads this file and setup.py runs it, so keep it plain."""

# A fused multiply-add rounds differently from stock TensorFlow, and would reorder near ties.
FLAGS = ["-std=c++17", "-O3", "-g0", "-DNDEBUG", "-ffp-contract=off", "-fno-math-errno"]

KERNEL_SOURCES = [
    "chamfer/chamfer.cc",
    "common/cloud.cc",
    "common/isa.cc",
    "fps/fps.cc",
    "knn/knn.cc",
]

TENSORFLOW_SOURCES = ["tensorflow/ops.cc"]
