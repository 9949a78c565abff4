load("//tools/bazel:cuda.bzl", "nvcc_library")
load(":sources.bzl", "CUDA_SOURCES", "FLAGS", "KERNEL_SOURCES", "NUMPY_SOURCES", "TENSORFLOW_SOURCES")

package(default_visibility = ["//visibility:public"])

HEADERS = glob(["*/*.h"])

config_setting(
    name = "with_cuda",
    define_values = {"cuda": "1"},
)

cc_library(
    name = "kernels",
    srcs = KERNEL_SOURCES,
    hdrs = HEADERS,
    # GCC 12 finds uninitialised values in its own AVX-512 header.
    copts = FLAGS + [
        "-Wall",
        "-Wno-uninitialized",
        "-Wno-maybe-uninitialized",
    ],
    linkopts = ["-pthread"],
)

nvcc_library(
    name = "cuda_kernels",
    srcs = CUDA_SOURCES,
    hdrs = HEADERS,
)

cc_library(
    name = "tensorflow_ops",
    srcs = TENSORFLOW_SOURCES,
    copts = FLAGS + select({
        ":with_cuda": ["-DW2B_CUDA=1"],
        "//conditions:default": [],
    }),
    deps = [
        ":kernels",
        "@python_env//:tensorflow_framework",
    ] + select({
        ":with_cuda": [":cuda_kernels"],
        "//conditions:default": [],
    }),
    alwayslink = True,
)

cc_library(
    name = "numpy_binding",
    srcs = NUMPY_SOURCES,
    copts = FLAGS + ["-fvisibility=hidden"],
    deps = [
        ":kernels",
        "@python_env//:pybind11",
    ],
    alwayslink = True,
)

[
    cc_test(
        name = op + "_test",
        size = "small",
        srcs = ["%s/%s_test.cc" % (op, op)],
        copts = FLAGS,
        deps = [":kernels"],
    )
    for op in [
        "batch",
        "chamfer",
        "fps",
        "group",
        "knn",
    ]
]

# The CUDA kernels' own source, on CPU threads.
cc_test(
    name = "cuda_shim_test",
    srcs = CUDA_SOURCES + ["cuda/check.cu.cc"],
    copts = FLAGS,
    deps = [":kernels"],
)

nvcc_library(
    name = "cuda_check_main",
    srcs = ["cuda/check.cu.cc"],
    hdrs = HEADERS,
)

# The same check on a GPU, with timings.
cc_binary(
    name = "cuda_check",
    tags = ["manual"],
    deps = [
        ":cuda_check_main",
        ":cuda_kernels",
        ":kernels",
    ],
)
