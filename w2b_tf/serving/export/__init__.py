"""A finished run as the next version of an export."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.files import NO_ROOM, StrPath, atomic_write
from w2b_tf.inference.export import CARD
from w2b_tf.serving.export.publishing import next_version
from w2b_tf.training.run import Run


def export(run: Run, folder: StrPath, *, int8: bool = False) -> Path:
    """Adds the next version to `folder`, and returns it. `int8` quantizes its LiteRT network."""
    from w2b_tf.serving.export.writer import write_version
    from w2b_tf.training.finetune.weights import write_for_finetuning
    from w2b_tf.training.loading import load_model

    run.require_finished("export")
    plan = run.plan
    if plan.recipe.sees_labels:
        raise InputError(
            f"{run.folder}: follows the authors' protocol, which needs the true pelvis and a "
            "future frame, so it cannot predict. Train with --recipe paper_mmbody to export."
        )
    card = plan.family.make_card(plan.recipe, plan.facts, plan.profile)
    is_adapted = plan.start and plan.unlabelled  # Its labels are simulated, but not its past.
    simulated = plan.simulated and not is_adapted
    card = replace(card, recipe=plan.recipe_name, simulated=simulated, int8=int8)
    with next_version(Path(folder), card) as version, atomic_write(version) as draft, _room():
        model = load_model(run)
        write_version(plan.recipe, model, card, draft)
        if plan.family.tunable:
            write_for_finetuning(run, model, draft / CARD.parent)
    return version


@contextmanager
def _room() -> Iterator[None]:
    """TensorFlow reports a full disk with errors of its own, of several kinds."""
    try:
        yield
    except Exception as error:
        for number in NO_ROOM:
            if os.strerror(number) in str(error):
                raise OSError(number, os.strerror(number)) from error
        raise
