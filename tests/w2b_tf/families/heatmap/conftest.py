import contextlib
import io

import pytest

from tests.support import w2b
from tests.support.speed import with_grappler
from w2b_tf.families.heatmap import task
from w2b_tf.training.run import Run

BRIEFLY = " ".join(
    f"--set {setting}"
    for setting in (
        "input.downsample=4",
        "model.encoder_layers=0",
        "model.decoder_layers=1",
        *(f"{stage}.{s}" for stage in ("detector", "masks") for s in ("steps=2", "batch=2")),
    )
)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a very short heatmap demo, and what it printed."""
    out, printed = tmp_path_factory.mktemp("heatmap") / "demo", io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(printed):
        patch.setattr(task, "SIMULATED_FRAMES", 1)
        patch.setattr(task, "CLIP_FRAMES", 18)  # More than one batch of evaluation.
        with with_grappler():
            assert w2b(f"demo --task heatmap --out {out} {BRIEFLY}") == 0
    return out, printed.getvalue()


@pytest.fixture(scope="session")
def heatmap_run(demo):
    return Run(demo[0] / "run")


@pytest.fixture(scope="session")
def heatmap_export(demo):
    return demo[0] / "model" / "1"
