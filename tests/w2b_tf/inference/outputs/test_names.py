"""Joint names come from a card, which may be anyone's."""

import csv
from dataclasses import replace

import pytest

from data_pipeline.skeletons import MARS_19
from tests.support.posed import card, frame, person
from w2b_tf.inference.outputs.context import Context
from w2b_tf.inference.outputs.formats import write_poses

NAMES = ("=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "a;=1", "a\r=1", 'a\tb "c\nd', "a,b", "")


@pytest.fixture
def write(tmp_path):
    skeleton = replace(MARS_19, joints=(*NAMES, *MARS_19.joints[len(NAMES) :]))
    context = Context(replace(card(), skeleton=skeleton), 10.0)
    return lambda name: write_poses(tmp_path / name, context, [(frame(0), [person(1)])]).files


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_of_the_csv_header_is_a_formula(write, separator):
    header, _ = write("poses.csv")[0].read_text().splitlines()
    (cells,) = csv.reader([header], delimiter=separator)
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


def test_the_csv_keeps_its_columns_and_its_ordinary_names(write):
    header, row = csv.reader(write("poses.csv")[0].read_text().splitlines())
    assert len(header) == len(row)
    assert {"'=1+1_x", "a,b_x", "left_knee_x", "left_knee_radius"} <= set(header)


def test_opensims_files_keep_one_label_a_column(write):
    markers, details = (path.read_text().splitlines() for path in write("poses.trc"))
    assert len(markers) == 7
    assert markers[3].split()[2:] == markers[3].split("\t")[2::3]
    assert len(markers[3].split()) == 2 + 19
    assert len(details) == 6
    assert len(details[4].split()) == len(details[4].split("\t")) == len(details[5].split("\t"))
