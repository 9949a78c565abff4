"""Scores a finished run that gives 3D poses, beside the mean training pose."""

from pathlib import Path
from typing import Any, cast

from data_pipeline.records import Subset
from w2b_tf.evaluation.pose.analysis import Analysis, PoseScores
from w2b_tf.evaluation.scores import FORMAT_VERSION, summary_heading
from w2b_tf.families.pose.data import PoseData
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run


def score(run: Run, subset: Subset, data_folder: Path | None) -> PoseScores:
    family, data = cast(Any, run.plan.family), cast(PoseData, run.open_data(data_folder, False))
    manifest, model = data.store.manifest, load_model(run)
    positions, predicted, radius = family.predict(model, data, subset)
    analysis = Analysis(data.source(subset), positions, predicted, data.mean_pose())
    summary = {
        **summary_heading(run, subset, manifest),
        "protocol": cast(Any, run.plan.recipe).input.protocol,
        **analysis.summary(),
    }
    if radius is not None:
        summary["radius"] = analysis.errors.against(1000 * radius)
    return PoseScores(
        format_version=FORMAT_VERSION,
        summary=summary | family.diagnostics(run, model, data, subset, analysis),
        actions=list(dict.fromkeys(entry.action for entry in manifest.recordings)),
        action_groups=manifest.action_groups,
        recordings=analysis.recordings(),
        examples=analysis.examples(),
        clip=analysis.clip(),
    )
