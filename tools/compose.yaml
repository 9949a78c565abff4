# The official TF Serving image (x86-64 only) on an export. From the repository's root:
#   w2b export --out models/w2b
#   docker compose -f tools/compose.yaml up
# W2B_MODEL is another export's absolute path. W2B_HOST=0.0.0.0 opens the ports to the network.
# The image runs whatever ops a graph has. Only `w2b serve` checks them, so mount your own exports.
name: w2b
services:
  serving:
    image: tensorflow/serving:2.21.0
    entrypoint: tensorflow_model_server
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=/models/w2b/models.config
      - --enable_batching=true
      - --batching_parameters_file=/models/w2b/batching.config
    environment:
      # oneDNN would build and keep kernels for every size of cloud and batch.
      TF_ENABLE_ONEDNN_OPTS: "0"
    ports:
      - "${W2B_HOST:-127.0.0.1}:8500:8500"
      - "${W2B_HOST:-127.0.0.1}:8501:8501"
    volumes:
      - type: bind
        source: ${W2B_MODEL:-../models/w2b}
        target: /models/w2b
        read_only: true
        bind:
          create_host_path: false
    init: true
    restart: unless-stopped
