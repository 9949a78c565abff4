load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")

package(default_visibility = ["//visibility:public"])

py_runtime(
    name = "runtime",
    interpreter_path = "{python}",
    python_version = "PY3",
)

py_runtime_pair(
    name = "runtimes",
    py3_runtime = ":runtime",
)

toolchain(
    name = "toolchain",
    toolchain = ":runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)

cc_library(
    name = "tensorflow_framework",
    srcs = ["libtensorflow_framework.so.2"],
    hdrs = glob(["include/**"]),
    defines = "{defines}",
    includes = ["include"],
)

cc_library(
    name = "tensorflow_cc",
    srcs = ["libtensorflow_cc.so.2"],
    deps = [":tensorflow_framework"],
)

cc_library(
    name = "pybind11",
    hdrs = glob([
        "pybind11/**",
        "python/**",
    ]),
    includes = [
        "pybind11",
        "python",
    ],
)
