"""TF Serving's model and batching configuration. The embedded server keeps to the same numbers."""

from google.protobuf.text_encoding import CEscape

MODELS = "models.config"
BATCHING = "batching.config"
MOST_ROWS = 128
# With the previous version still loaded, a client finishes its frame before it moves on.
KEPT_VERSIONS = 2

BATCHING_TEXT = f"""\
# For --enable_batching --batching_parameters_file. `w2b export` never replaces this file.
max_batch_size {{ value: {MOST_ROWS} }}
batch_timeout_micros {{ value: 1000 }}
max_enqueued_batches {{ value: 16 }}
num_batch_threads {{ value: 2 }}
# Clouds differ in size. `lengths` keeps the padding from being read.
pad_variable_length_inputs: true
"""


def models_text(name: str, base_path: str) -> str:
    return f"""\
# For --model_config_file. `w2b export` never replaces this file.
model_config_list {{
  config {{
    name: "{CEscape(name, as_utf8=False)}"
    base_path: "{CEscape(base_path, as_utf8=False)}"
    model_platform: "tensorflow"
    model_version_policy {{ latest {{ num_versions: {KEPT_VERSIONS} }} }}
  }}
}}
"""
