import csv
import json
import shutil
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy.stats import bootstrap

from data_pipeline.io.files import write_json
from tests.support import ROOT, contents, copy_run, cut_off, w2b
from tests.support.made_up_runs import ACTIONS, FRAMES, GROUPS, awkward_data, made_up_run
from w2b_tf.evaluation.pose.comparison import paired_interval
from w2b_tf.evaluation.scores import scored, scores_path
from w2b_tf.training.run import RESULT, DataLink, Run
from w2b_tf.viz.table_formats import Cell, Table, latex, markdown, spreadsheet

# Weighted by FRAMES, the seeds' means are 30, 32 and 37, and the rival's is 35.
SEEDS = ([10, 20, 30, 40], [12, 22, 32, 42], [17, 27, 37, 47])
RIVAL = [60, 40, 30, 30]
NAMES = (
    *ACTIONS,
    *("a\\|b\\", "[1](x) ![2](y) <b> &amp; `c` ~~d~~ **e**", "*", "[a]", "www.a.org x@y.org"),
    *("}{ ^^5c \\input{x} ?` -- \" '' ñ ß 😀", "+1", "-1", "@A1", "a;=1", 'a,"b"'),
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    data, runs = awkward_data(folder / "data"), folder / "study/runs"
    made_up_run(runs / "rival", data, RIVAL, name="rival")
    made_up_run(runs / "split", data, RIVAL, split="two")
    for seed, errors in enumerate(SEEDS):
        made_up_run(runs / f"seed{seed}", data, errors, seed=seed)
    return folder


@pytest.fixture
def work(made, tmp_path, monkeypatch):
    shutil.copytree(made / "study", tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study/runs")
    return tmp_path


@pytest.fixture
def compare(work, capsys):
    def rows(arguments):
        assert w2b(f"compare {arguments} --json") == 0
        report = json.loads(capsys.readouterr().out)
        return report, {row["name"]: row for row in report["rows"]}

    return rows


def test_means_deviations_groups_and_differences_worked_by_hand(compare):
    report, rows = compare(".. --split one")

    small, rival = rows["small"], rows["rival"]
    assert (report["reference"], report["frames"], small["seeds"]) == ("small", 40, [0, 1, 2])
    assert small["mpjpe_mm"]["each"] == pytest.approx([30, 32, 37])
    assert small["mpjpe_mm"]["deviation"] == pytest.approx(statistics.stdev([30, 32, 37]))
    by_group = [rival["per_group"][group]["mpjpe_mm"] for group in GROUPS]
    assert [figure["mean"] for figure in by_group] == pytest.approx([560 / 12, 30])
    assert rival["mpjpe_mm"]["deviation"] is None
    assert rival["mpjpe_mm"]["difference"]["mean"] == pytest.approx(35 - 33)
    # Of two recordings, a quarter of the draws are all the one, and a quarter all the other.
    assert by_group[0]["difference"]["interval"] == pytest.approx([40 - 23, 60 - 13])
    budget = small["budget"]
    assert (budget["paired"], budget["examples"], budget["seconds"]) == ([[2800, 64]], 179200, 124)

    for reference in ("rival", "../runs/rival/"):
        turned = compare(f"seed0 seed1 seed2 rival --reference {reference}")[1]["small"]
        interval = turned["mpjpe_mm"]["difference"]["interval"]
        assert interval == pytest.approx(-np.flip(rival["mpjpe_mm"]["difference"]["interval"]))


def test_the_bootstrap_matches_scipys():
    rng = np.random.default_rng(1)
    counts = rng.integers(10, 500, 30)
    gaps = counts * rng.normal(counts / 50, 4)

    def mean(gaps, counts, axis):
        return gaps.sum(axis) / counts.sum(axis)

    expected = bootstrap((gaps, counts), mean, paired=True, method="percentile", random_state=rng)
    assert paired_interval(gaps, counts) == pytest.approx(expected.confidence_interval, abs=0.08)
    assert paired_interval(gaps, counts) == paired_interval(gaps, counts)
    assert paired_interval(np.array([3, 0]), np.array([5, 0])) is None


def test_only_seeds_are_pooled_and_none_twice(compare, made, work):
    data, here = made / "data", work / "study/runs"
    shutil.copytree("seed1", "copy")
    made_up_run(here / "long", data, RIVAL, settings=["translator.steps=900"], seed=3)
    made_up_run(here / "prior", data, RIVAL, poses=(DataLink("/a/cmu", "1"),), seed=4)
    made_up_run(here / "other_prior", data, RIVAL, poses=(DataLink("/b/cmu", "2"),), seed=5)
    made_up_run(here / "moved_prior", data, RIVAL, poses=(DataLink("/c/moved", "1"),), seed=6)
    made_up_run(here / "xla", data, RIVAL, settings=["runtime.xla=true"], seed=7)

    report, rows = compare("seed0 ./seed0 seed1 copy long prior other_prior moved_prior xla")

    assert {name: row["seeds"] for name, row in rows.items()} == {
        "small (poses=none, translator.steps=800)": [0, 1, 7],
        "small (poses=none, translator.steps=900)": [3],
        "small (poses=cmu, translator.steps=800) #3": [4, 6],
        "small (poses=cmu, translator.steps=800) #4": [5],
    }
    assert report["notes"] == ["Left out copy: it has the settings and the seed of seed1."]


def test_a_study_says_what_it_has_not_finished(compare, work):
    shutil.rmtree(Run(work / "study/runs/seed2").stage_folder("localization"))
    report, rows = compare(".. --split one")
    assert rows["small"]["seeds"] == [0, 1]
    assert report["notes"] == ["Left out seed2: it is unfinished."]


def test_validation_frames_and_groups_of_ones_own(compare, made, work):
    made_up_run(work / "checked", made / "data", [0, 0, 0, 5], subset="validation")
    report, rows = compare("../../checked --subset validation --group mine=taught")
    assert (report["subset"], report["frames"]) == ("validation", 6)
    assert rows["small"]["per_group"]["mine"]["mpjpe_mm"]["mean"] == pytest.approx(5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("seed0 split", "test data differ (splits one and two)"),
        ("..", "--split"),
        ("seed0 elsewhere", "other prepared data"),
        ("seed0 authors", "protocols differ"),
        ("seed0 unfinished", "before localization"),
        ("seed0 nowhere", "neither a run"),
        ("seed0 --split three", "They have one"),
        ("seed0 rival --reference none", "Rows: small; rival"),
        ("seed0 --group legs", "NAME=ACTION"),
        ("seed0 --group legs=kick", "no action 'kick'"),
        ("seed0 --out table.tex", "give a folder"),
        ("seed0 --out mine", "--overwrite"),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, words, made, work, simulated, capsys):
    here = work / "study/runs"
    if "authors" in arguments:
        made_up_run(here / "authors", made / "data", RIVAL, settings=["input.protocol=authors"])
    if "elsewhere" in arguments:
        made_up_run(here / "elsewhere", simulated, [0] * 20, split="cross_subject")
    copy_run(Run(here / "seed1"), here / "unfinished", without=["localization"])
    (here / "mine").mkdir()
    (here / "mine/comparison.csv").write_text("mine")
    before = contents(work)

    assert w2b(f"compare {arguments}") == 1

    assert words in capsys.readouterr().err
    assert contents(work) == before


def test_the_files_hold_the_figures_and_every_table_its_caveats(made, work):
    for name, errors in (("a", SEEDS[0]), ("b", RIVAL)):
        made_up_run(work / name, made / "data", errors, name, ["input.protocol=authors"])
    script = "import sys; from w2b_tf.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "compare", work / "a", work / "b", "--out", work]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, check=True, text=True).stdout

    text, tex = ((work / f"comparison.{kind}").read_text() for kind in ("md", "tex"))
    assert text in printed
    assert "tensorflow" not in printed.split()
    assert "| a | **30.0** | **16.7** | 35.7 |\n| b | 35.0 | 46.7 | **30.0** |" in text
    assert "| a against the best other | -14.3% | -64.3% | +19.0% |" in text
    for table in (*text.split("### ")[1:], *tex.split(r"\begin{table}")[1:]):
        assert "SIMULATED" in table
        assert "PROTOCOL" in table
    lines = list(csv.DictReader((work / "comparison.csv").read_text().splitlines()))
    assert all("SIMULATED" in line["caveats"] and "PROTOCOL" in line["caveats"] for line in lines)
    found = {(line["model"], line["group"], line["metric"]): line for line in lines}
    last = found["b", f"'{ACTIONS[2]}", "mpjpe_mm"]
    figures = [float(last[key]) for key in ("frames", "mean", "difference", "low", "high")]
    assert figures == pytest.approx([sum(FRAMES[2:]), 30, -160 / 28, -10, 0], abs=1e-3)


def test_scores_are_made_again_if_damaged_or_of_a_stage_trained_anew(made, work):
    run = Run(work / "study/runs/seed0")
    assert scored(run).summary["mpjpe_mm"] == pytest.approx(30)
    cut_off(scores_path(run))
    assert scored(made_up_run(run.folder, made / "data", RIVAL)).summary["root_mm"] > 34

    again = replace(run.result("translator"), seconds=1.0)
    write_json(run.stage_folder("translator") / RESULT, again)
    assert not scores_path(run).exists()


def test_names_stay_text_in_markdown():
    table = Table(NAMES[5], ["name"], [[name] for name in NAMES] + [["a\nb\x1b"]], NAMES[:1])
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown([table]))
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text"}
    assert [c[0].content for c in inlines] == [NAMES[5], "name", *NAMES, "a b", NAMES[0]]


def test_names_stay_text_in_a_spreadsheet():
    names = ("=1", "+1", "-1", "@A1", "\t=1", "a;=1", 'a,"b"', "a-b")
    (found,) = csv.reader(spreadsheet([[*names, -1.5]]).splitlines())
    assert found == ["'=1", "'+1", "'-1", "'@A1", "' =1", "a;'=1", 'a,"b"', "a-b", "-1.5"]


def test_names_stay_text_in_latex():
    written = latex([Table("t", ["a"], [[r"[\input{x}] $1_a & 5% é歩"], [Cell("-1 ± 2", "best")]])])
    assert r"{[}\textbackslash{}input\{x\}{]} \$1\_a \& 5\% \'{e}(U+6B69) \\" in written
    assert r"\textbf{$-$1 $\pm$ 2} \\" in written


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(work):
    assert w2b(f"compare .. --split one --out {work}") == 0
    (work / "names.tex").write_text(latex([Table("t", ["a"], [[name] for name in NAMES], NAMES)]))
    (work / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{comparison}\input{names}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=work, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_the_unchanged_run_is_the_reference_wherever_it_stands(made, compare):
    made_up_run(Path("changed"), made / "data", RIVAL, settings=["translator.steps=7"])
    for order in ("changed seed0", "seed0 changed"):
        assert compare(order)[0]["reference"] == "small (translator.steps=800)"
