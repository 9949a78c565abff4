"""Stand-ins for three repositories that Bazel's built-in rules would otherwise download."""

def _files_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)

_files = repository_rule(implementation = _files_impl, attrs = {"files": attr.string_dict()})

def _forward(*rules):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n" % (rule, rule) for rule in rules])

def offline_rules():
    _files(name = "rules_cc", files = {
        "cc/BUILD": "",
        "cc/defs.bzl": _forward("cc_library", "cc_toolchain", "cc_toolchain_suite"),
    })
    _files(name = "rules_python", files = {
        "python/BUILD": "",
        "python/defs.bzl": _forward("py_binary", "py_library", "py_test", "py_runtime_pair"),
    })
    _files(name = "bazel_skylib", files = {
        "BUILD": "",
        "bzl_library.bzl": "def bzl_library(**kwargs):\n    pass\n",
    })
