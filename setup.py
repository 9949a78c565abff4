"""Compiles the native code from the sources and flags that Bazel uses. W2B_CUDA=1 adds CUDA."""

import os
import re
import runpy
import shutil
import subprocess
from glob import glob
from pathlib import Path

import pybind11
import tensorflow as tf
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = runpy.run_path("cc_ops/sources.bzl")
CUDA = os.environ.get("W2B_CUDA") == "1"


def extension(name, sources, compile_flags, link_flags):
    return Extension(
        f"w2b_tf.ops.{name}",
        sources=[f"cc_ops/{source}" for source in NATIVE["KERNEL_SOURCES"] + NATIVE[sources]],
        depends=glob("cc_ops/*/*.h"),
        include_dirs=["."],
        extra_compile_args=[*compile_flags, *NATIVE["FLAGS"], "-w"],
        extra_link_args=[*link_flags, "-pthread"],
        optional=not CUDA,  # With no compiler, the portable ops serve.
    )


NUMPY_KERNELS = extension("_numpy_kernels", "NUMPY_SOURCES", [f"-I{pybind11.get_include()}"], [])
TENSORFLOW_OPS = extension(
    # TensorFlow's C++ interface changes between releases, so the name records which.
    f"_tensorflow_{tf.__version__.replace('.', '_')}",
    "TENSORFLOW_SOURCES",
    tf.sysconfig.get_compile_flags(),
    tf.sysconfig.get_link_flags(),
)


class Build(build_ext):
    def run(self):
        self.force = True  # Timestamps do not show whether the last build had CUDA.
        if CUDA:
            self.add_cuda(TENSORFLOW_OPS)
        super().run()

    def add_cuda(self, ops):
        if not shutil.which("nvcc"):
            raise SystemExit("The CUDA kernels need nvcc on PATH. Install the CUDA toolkit.")
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        for source in NATIVE["CUDA_SOURCES"]:
            output = f"{self.build_temp}/{Path(source).name}.o"
            command = ["nvcc", *NATIVE["NVCC_FLAGS"], "-I.", "-c", f"cc_ops/{source}", "-o", output]
            subprocess.run(command, check=True)
            ops.extra_objects.append(output)
        plan = subprocess.getoutput("nvcc --dryrun --x=cu /dev/null")
        ops.extra_compile_args.append("-DW2B_CUDA=1")
        ops.extra_link_args += re.findall(r'"(-L[^"]+)"', plan) + NATIVE["CUDA_LIBRARIES"]


setup(ext_modules=[NUMPY_KERNELS, TENSORFLOW_OPS], cmdclass={"build_ext": Build})
