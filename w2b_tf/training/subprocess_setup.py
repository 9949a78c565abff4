"""Importing this readies a process for `isolation.py`. It must run no TensorFlow op: the process
is then forked, which TensorFlow's threads and devices would not survive."""

import importlib

from w2b_tf.console import import_tensorflow, log_plainly

log_plainly()
import_tensorflow()
importlib.import_module("w2b_tf.training.train")
