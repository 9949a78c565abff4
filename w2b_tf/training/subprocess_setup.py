"""Importing this readies a process for `training.apart`. It must run no TensorFlow op: the process
is then forked, which TensorFlow's threads and devices would not survive."""

import importlib
import os

from w2b_tf.console import import_tensorflow, log_plainly

os.environ["KERAS_BACKEND"] = "tensorflow"
log_plainly()
import_tensorflow()
importlib.import_module("w2b_tf.training.train")
