workspace(name = "w2b")

load("//tools/bazel:cuda_env.bzl", "cuda_env")
load("//tools/bazel:offline_rules.bzl", "offline_rules")
load("//tools/bazel:python_env.bzl", "python_env")

offline_rules()

cuda_env(name = "cuda_env")

python_env(name = "python_env")

register_toolchains("@python_env//:toolchain")
