"""Serve an export over TF Serving's REST and gRPC APIs."""

import re
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from w2b_tf.cli.flags.estimating import expect_many_shapes
from w2b_tf.console import import_tensorflow
from w2b_tf.inference.export import MODEL_NAME, SHIPPED, find_version, versions
from w2b_tf.serving.server.ports import EVERYWHERE, LOOPBACK, ServerPorts


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=SHIPPED,
        metavar="DIR",
        help="the --out of `w2b export`; by default the shipped model",
    )
    for flag, port, api in (("--port", 8500, "gRPC"), ("--rest_api_port", 8501, "REST")):
        parser.add_argument(
            flag, type=int, default=port, metavar="N", help=f"for {api}: {port}, or 0 for none"
        )
    parser.add_argument(
        "--model_name", default=MODEL_NAME, metavar="NAME", help=f"by default {MODEL_NAME}"
    )
    parser.add_argument(
        "--host", default=LOOPBACK, help=f"by default {LOOPBACK}; {EVERYWHERE} is every interface"
    )
    parser.add_argument(
        "--embedded", action="store_true", help="even where tensorflow_model_server is installed"
    )


def run(flags: Namespace) -> None:
    if not versions(flags.folder):
        version = find_version(flags.folder)
        raise InputError(f"{version}: is one version. Give the folder that holds the versions.")
    if not re.fullmatch(r"\w[\w.-]*", flags.model_name, re.ASCII):
        raise InputError(f"--model_name {flags.model_name!r}: use letters, digits, _, . and -.")
    ports = ServerPorts(flags.host, flags.port, flags.rest_api_port)
    ports.check()
    if flags.host not in (LOOPBACK, "localhost", "::1"):
        logging.warning("Whoever can reach %s can call it: there is no login or TLS.", flags.host)

    expect_many_shapes()
    import_tensorflow()
    from w2b_tf.serving.server.main import serve
    from w2b_tf.serving.server.stock import BINARY

    use_stock = not flags.embedded and shutil.which(BINARY) is not None
    serve(flags.folder, flags.model_name, ports, use_stock)
