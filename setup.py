"""Compiles the native ops from the sources and flags that Bazel uses."""

import runpy
from glob import glob

import tensorflow as tf
from setuptools import Extension, setup

native = runpy.run_path("cc_ops/sources.bzl")

setup(
    ext_modules=[
        Extension(
            # TensorFlow's C++ interface changes between releases, so the name records which.
            f"w2b_tf.ops._tensorflow_{tf.__version__.replace('.', '_')}",
            sources=[
                f"cc_ops/{name}" for name in native["KERNEL_SOURCES"] + native["TENSORFLOW_SOURCES"]
            ],
            depends=glob("cc_ops/*/*.h"),
            include_dirs=["."],
            extra_compile_args=[*tf.sysconfig.get_compile_flags(), *native["FLAGS"], "-w"],
            extra_link_args=tf.sysconfig.get_link_flags(),
            optional=True,  # With no compiler, the portable ops serve.
        )
    ]
)
