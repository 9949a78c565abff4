"""Plays `tensorflow_model_server` on a Unix socket, with the embedded server's parts."""

import argparse
import asyncio
from pathlib import Path

from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from w2b_tf.serving.server.embedded import embedded
from w2b_tf.serving.server.rpc import serve_grpc


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--grpc_socket_path")
    parser.add_argument("--model_config_file", type=Path)
    flags, _ = parser.parse_known_args()
    models = text_format.Parse(flags.model_config_file.read_text(), ModelServerConfig())
    (config,) = models.model_config_list.config
    async with (
        embedded(Path(config.base_path), config.name) as model,
        serve_grpc(model, f"unix:{flags.grpc_socket_path}"),
    ):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
