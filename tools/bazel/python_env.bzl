"""Gives Bazel the project's Python, and the headers and libraries of the TensorFlow in it."""

_PROBE = """
import json, tensorflow as tf
print(json.dumps({
    "root": tf.sysconfig.get_lib(),
    "version": tf.__version__,
    "defines": [flag[2:] for flag in tf.sysconfig.get_compile_flags() if flag.startswith("-D")],
}))
"""

def _python_env_impl(ctx):
    python = ctx.os.environ.get("W2B_PYTHON", "%s/.venv/bin/python" % ctx.workspace_root)
    probe = ctx.execute([python, "-c", _PROBE])
    if probe.return_code:
        fail("%s cannot import TensorFlow. Run `make setup`, or set W2B_PYTHON.\n%s" % (python, probe.stderr))
    tensorflow = json.decode(probe.stdout.splitlines()[-1])
    root = tensorflow["root"]

    ctx.watch(root + "/include/tensorflow/core/public/release_version.h")
    for name in ["include", "libtensorflow_framework.so.2", "libtensorflow_cc.so.2"]:
        ctx.symlink(root + "/" + name, name)
    ctx.file("defs.bzl", "TENSORFLOW_TAG = %r\n" % tensorflow["version"].replace(".", "_"))
    ctx.template("BUILD", Label(":python_env.BUILD"), {
        "\"{defines}\"": repr(tensorflow["defines"]),
        "{python}": python,
    })

python_env = repository_rule(implementation = _python_env_impl, environ = ["W2B_PYTHON"])
