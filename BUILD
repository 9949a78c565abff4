load("@python_env//:defs.bzl", "TENSORFLOW_TAG")

package(default_visibility = ["//visibility:public"])

# w2b_tf/ops/native.py loads only a library that is named after the running TensorFlow.
OPS_LIBRARY = "w2b_tf/ops/_tensorflow_%s.so" % TENSORFLOW_TAG

cc_binary(
    name = OPS_LIBRARY,
    linkshared = True,
    deps = ["//cc_ops:tensorflow_ops"],
)

cc_binary(
    name = "w2b_tf/ops/_numpy_kernels.so",
    linkshared = True,
    deps = ["//cc_ops:numpy_binding"],
)

py_library(
    name = "packages",
    srcs = glob([
        "data_pipeline/**/*.py",
        "w2b_tf/**/*.py",
    ]),
    data = [
        OPS_LIBRARY,
        "w2b_tf/ops/_numpy_kernels.so",
    ] + glob([
        "data_pipeline/boards/cfg/*.cfg",
        "w2b_tf/shipped/**",
        "w2b_tf/evaluation/report/*.html",
        "w2b_tf/evaluation/report/*.js",
    ]),
)
