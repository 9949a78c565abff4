# test_export.py runs it on a fresh export.
cc_binary(
    name = "run_saved_model",
    srcs = ["run_saved_model.cc"],
    copts = [
        "-std=c++17",
        "-O0",
    ],
    deps = ["@python_env//:tensorflow_cc"],
)
