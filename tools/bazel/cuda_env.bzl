"""Finds nvcc and its libraries, where the machine has them."""

def _cuda_env_impl(ctx):
    nvcc = ctx.which("nvcc")
    flags = []
    if nvcc:
        # nvcc may be a link or a script, so ask it where its toolkit is.
        plan = ctx.execute([nvcc, "--dryrun", "--x=cu", "/dev/null"]).stderr
        line = plan.partition("LIBRARIES=")[2].partition("\n")[0]
        flags = [word for word in line.split("\"") if word.startswith("-L")]
    ctx.file("BUILD")
    ctx.file("defs.bzl", "NVCC = %r\nLIBRARY_FLAGS = %r\n" % (str(nvcc or ""), flags))

cuda_env = repository_rule(implementation = _cuda_env_impl, local = True)
