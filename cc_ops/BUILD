load(":sources.bzl", "FLAGS", "KERNEL_SOURCES", "TENSORFLOW_SOURCES")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "kernels",
    srcs = KERNEL_SOURCES,
    hdrs = glob(
        ["*/*.h"],
        exclude = ["common/testing.h"],
    ),
    copts = FLAGS + ["-Wall"],
)

cc_library(
    name = "tensorflow_ops",
    srcs = TENSORFLOW_SOURCES,
    copts = FLAGS,
    deps = [
        ":kernels",
        "@python_env//:tensorflow_framework",
    ],
    alwayslink = True,
)

[
    cc_test(
        name = op + "_test",
        size = "small",
        srcs = [
            "%s/%s_test.cc" % (op, op),
            "common/testing.h",
        ],
        copts = FLAGS,
        deps = [":kernels"],
    )
    for op in [
        "chamfer",
        "fps",
        "knn",
    ]
]
