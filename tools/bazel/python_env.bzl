"""Gives Bazel the project's Python, and the headers and libraries of the TensorFlow in it."""

_PROBE = """
import json, pybind11, sysconfig, tensorflow as tf
print(json.dumps({
    "root": tf.sysconfig.get_lib(),
    "pybind11": pybind11.get_include(),
    "python": sysconfig.get_path("include"),
    "version": tf.__version__,
    "defines": [flag[2:] for flag in tf.sysconfig.get_compile_flags() if flag.startswith("-D")],
}))
"""

def _python_env_impl(ctx):
    python = ctx.os.environ.get("W2B_PYTHON", "%s/.venv/bin/python" % ctx.workspace_root)
    probe = ctx.execute([python, "-c", _PROBE])
    if probe.return_code:
        fail("%s lacks TensorFlow or pybind11. Run `make setup`, or set W2B_PYTHON.\n%s" % (python, probe.stderr))
    found = json.decode(probe.stdout.splitlines()[-1])
    root = found["root"]

    ctx.watch(root + "/include/tensorflow/core/public/release_version.h")
    for name in ["include", "libtensorflow_framework.so.2", "libtensorflow_cc.so.2"]:
        ctx.symlink(root + "/" + name, name)
    for name in ["pybind11", "python"]:
        ctx.symlink(found[name], name)
    ctx.file("defs.bzl", "TENSORFLOW_TAG = %r\n" % found["version"].replace(".", "_"))
    ctx.template("BUILD", Label(":python_env.BUILD"), {
        "\"{defines}\"": repr(found["defines"]),
        "{python}": python,
    })

python_env = repository_rule(implementation = _python_env_impl, environ = ["W2B_PYTHON"])
