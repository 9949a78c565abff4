import html
import json
import re
import shutil
import subprocess

import pytest

from data_pipeline.io.files import write_json
from tests.support import contents, w2b
from tests.support.made_up_runs import (
    ACTIONS,
    GROUPS,
    MARKUP,
    awkward_data,
    made_up_run,
    plot_texts,
    table_rows,
)
from w2b_tf.evaluation.comparison import Spread
from w2b_tf.evaluation.costs import FILE_NAME
from w2b_tf.evaluation.costs.records import FORMAT_VERSION, Costs, StageCost
from w2b_tf.evaluation.report.plots import bars

# Put before and after the page's own scripts. The browser's clock is virtual, so load is no matter.
WATCH = """<script>
const faults = [];
for (const kind of ["error", "securitypolicyviolation"])
  addEventListener(kind, (event) => faults.push(event.message || kind), true);
alert = () => faults.push("alert");
</script>"""
PROBE = """<script>onload = async () => {
  const picture = () => document.querySelector("canvas").toDataURL();
  const changes = async (action) => {
    const before = picture();
    action();
    await new Promise((resume) => setTimeout(resume, 250));
    return picture() != before;
  };
  const models = document.querySelector("select");
  document.body.style.width = "20rem";
  document.title = JSON.stringify({
    plays: await changes(() => {}),
    pauses: !(await changes(() => document.querySelector("button").click())),
    switches: await changes(() => models.onchange(models.selectedIndex = 1)),
    models: [...models.options].map((option) => option.textContent),
    fits: document.body.scrollWidth <= document.body.clientWidth,
    broken: [...document.images].filter((image) => !image.naturalWidth).length,
    faults,
  });
}</script>"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    data, runs = awkward_data(folder / "data"), folder / "runs"
    run = made_up_run(runs / "a", data, [10, 20, 30, 40])
    made_up_run(runs / "b", data, [60, 40, 30, 90], name=MARKUP)
    made_up_run(runs / "c", data, [77], split="two", settings=["input.protocol=authors"])
    stages = {
        name: StageCost(run.stage_folder(name).name, 64, 1000, 2e9, 1e12, ())
        for name in run.plan.recipe.stages()
    }
    measured = (7, 1_230_000, "window", 4.56e9, 4e9, stages, (), "CPU", "float32", 192, 7890, 321)
    write_json(run.folder / FILE_NAME, Costs(FORMAT_VERSION, "small", "one", *measured))
    assert w2b(f"report {folder} --skip-costs --reference {runs / 'b'}") == 0
    return folder


def test_a_studys_page_has_a_chapter_for_each_test_set_with_its_caveats(study):
    page = (study / "report.html").read_text()
    _, one, two, costs = page.split("<h2>")

    assert ["small", "30.0", "16.7", "35.7"] in table_rows(one)
    assert ["model", "average", *GROUPS] in table_rows(one)
    assert ["small", "1", "77.0"] in [row[:3] for row in table_rows(two)]
    assert f"from {html.escape(MARKUP)}: one" in one
    assert all("SIMULATED" in s and "PROTOCOL" not in s for s in one.split("<section")[1:])
    assert all("SIMULATED" in s and "PROTOCOL" in s for s in two.split("<section")[1:])
    assert ["small", "1.23", "4.56", "7,890", "321", "192"] in [
        row[:6] for row in table_rows(costs)
    ]
    assert ["small", *["3.00"] * 4, "12.0", "one"] in table_rows(costs)
    assert "have not been measured" in costs
    assert MARKUP not in page
    assert set(re.findall(r'(?:src|href)="(#|\w*)', page)) == {"#", "data"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_it_moves_fits_a_phone_and_runs_no_name(study, tmp_path):
    page = (study / "report.html").read_text().replace("<body>", f"<body>{WATCH}")
    (tmp_path / "page.html").write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    command = ["chromium", *flags.split(), "--virtual-time-budget=2000", "--user-data-dir=profile"]
    command.append((tmp_path / "page.html").as_uri())
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    assert json.loads(html.unescape(re.search("<title>(.*)</title>", shown.stdout)[1])) == {
        **dict.fromkeys(["plays", "pauses", "switches", "fits"], True),
        "models": [f"{MARKUP}, seed 0", "small, seed 0"],
        "broken": 0,
        "faults": [],
    }


def test_names_stay_text_in_a_plot():
    names = [*ACTIONS[1:], "<b>&\x00"]
    figures = [Spread.of([1, 2])] * 4
    found = plot_texts(bars("", "mm", names, {"_$x^2$": figures}).content)
    assert {*ACTIONS[1:], "<b>& ", " _$x^2$"} <= set(found)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (".", "--overwrite"),
        ("runs/a runs/b", "--out PAGE.html"),
        ("runs/a --out runs/a/run.json --overwrite", "ends in .html"),
        (". --out new.html --reference none", "neither one of the runs nor a row"),
        ("data", "neither a run"),
    ],
)
def test_bad_requests_change_nothing(arguments, words, study, monkeypatch, capsys):
    monkeypatch.chdir(study)
    before = contents(study)
    assert w2b(f"report {arguments}") == 1
    assert words in capsys.readouterr().err
    assert contents(study) == before
