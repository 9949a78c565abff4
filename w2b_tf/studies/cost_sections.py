"""The chapter on what each model costs: the paper's Table 3, and its training FLOPs by stage."""

from collections.abc import Sequence
from pathlib import Path

from data_pipeline.errors import InputError
from w2b_tf.evaluation.comparison_tables import NOTHING
from w2b_tf.evaluation.costs import CONVENTION, costs, kept_costs
from w2b_tf.evaluation.costs.records import Costs
from w2b_tf.evaluation.report import plots
from w2b_tf.evaluation.report.page import Section
from w2b_tf.evaluation.rows import Row
from w2b_tf.viz.table_formats import Cell, Table


def cost_sections(rows: Sequence[Row], measure: bool, data: Path | None) -> list[Section]:
    """`rows` may be of several splits. Those of one name are measured once, on one of them."""
    found: dict[str, Costs] = {}
    notes = []
    for name in dict.fromkeys(row.name for row in rows):
        runs = [run for row in rows if row.name == name for run in row.runs]
        if kept := next(filter(None, map(kept_costs, runs)), None):
            found[name] = kept
        elif not measure:
            notes.append(f"The costs of {name} have not been measured.")
        else:
            try:
                found[name] = costs(runs[0], list(found.values()), data)
            except InputError as error:  # Its data is gone, but its scores were kept.
                notes.append(f"The costs of {name} could not be measured. {error}")
    if not found:
        return [Section("Inference", " ".join(notes))]
    return [_inference(found, notes), _training(found)]


def _inference(found: dict[str, Costs], notes: list[str]) -> Section:
    rows: list[list[str | Cell]] = [
        [
            name,
            Cell(_figure(own.inference_parameters / 1e6)),
            Cell(_figure(own.inference_flops / 1e9)),
            Cell(f"{own.samples_per_second:,.0f}"),
            NOTHING if own.peak_mib is None else Cell(f"{own.peak_mib:,.0f}"),
            Cell(str(own.batch)),
            own.sample,
            f"{own.device}, {own.precision}",
        ]
        for name, own in found.items()
    ]
    columns = ["model", "parameters (M)", "GFLOPs a sample", "samples a second", "peak MiB"]
    if uncounted := sorted({op for own in found.values() for op in own.uncounted}):
        notes = [*notes, f"The FLOPs leave out these ops: {', '.join(uncounted)}."]
    table = Table("Cost of use", [*columns, "batch", "a sample", "on"], rows, [CONVENTION, *notes])
    return Section("Inference", tables=[table])


def _training(found: dict[str, Costs]) -> Section:
    stages = list(dict.fromkeys(stage for own in found.values() for stage in own.stages))
    flops = {
        stage: [c.stages[stage].flops / 1e12 if stage in c.stages else 0 for c in found.values()]
        for stage in stages
    }
    rows: list[list[str | Cell]] = [
        [
            name,
            *(Cell(_figure(flops[s][i])) if s in own.stages else NOTHING for s in stages),
            Cell(_figure(own.training_flops / 1e12)),
            own.split,
        ]
        for i, (name, own) in enumerate(found.items())
    ]
    plot = plots.stacks("The computation of one run, by stage.", "TFLOPs", list(found), flops)
    table = Table("TFLOPs of one run", ["model", *stages, "all", "counted on"], rows)
    return Section("Training", pictures=[plot], tables=[table])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
