"""The native sources and flags. Bazel loads this file and setup.py runs it, so keep it plain."""

# A fused multiply-add rounds differently from stock TensorFlow, and would reorder near ties.
FLAGS = ["-std=c++17", "-O3", "-g0", "-DNDEBUG", "-ffp-contract=off", "-fno-math-errno"]

# Code for every major GPU generation that the toolkit knows, and PTX for later ones.
NVCC_FLAGS = [
    "-std=c++17",
    "-O3",
    "--x=cu",
    "--fmad=false",
    "--gpu-architecture=all-major",
    "--compiler-options=-fPIC,-ffp-contract=off",
]

# Static, so that the library loads on a machine with no CUDA.
CUDA_LIBRARIES = ["-lcudart_static", "-ldl", "-lrt", "-lpthread"]

KERNEL_SOURCES = [
    "batch/batch.cc",
    "batch/threads.cc",
    "chamfer/chamfer.cc",
    "common/cloud.cc",
    "common/isa.cc",
    "fps/fps.cc",
    "group/group.cc",
    "knn/knn.cc",
]

CUDA_SOURCES = [
    "chamfer/chamfer_gpu.cu.cc",
    "common/cloud_gpu.cu.cc",
    "fps/fps_gpu.cu.cc",
    "knn/knn_gpu.cu.cc",
]

TENSORFLOW_SOURCES = ["tensorflow/ops.cc"]

NUMPY_SOURCES = ["numpy/binding.cc"]
