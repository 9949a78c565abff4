"""Compiles CUDA sources with the nvcc on PATH. The targets are manual, so //... needs no nvcc."""

load("@cuda_env//:defs.bzl", "LIBRARY_FLAGS", "NVCC")
load("//cc_ops:sources.bzl", "CUDA_LIBRARIES", "NVCC_FLAGS")

def nvcc_library(name, srcs, hdrs):
    command = "%s %s -I. -c $(location {}) -o $@" % (NVCC, " ".join(NVCC_FLAGS))
    for source in srcs:
        native.genrule(
            name = source + ".compile",
            srcs = [source] + hdrs,
            outs = [source + ".pic.o"],
            cmd = command.format(source) if NVCC else "echo 'nvcc is not on PATH' >&2; exit 1",
            tags = ["manual"],
        )
    native.cc_library(
        name = name,
        srcs = [source + ".pic.o" for source in srcs],
        linkopts = LIBRARY_FLAGS + CUDA_LIBRARIES,
        linkstatic = True,
        tags = ["manual"],
    )
