import json
from collections.abc import Iterator

import pytest

from data_pipeline.io.json_stream import members

TEXT = json.dumps({"a": 12.5e-3, "data": [{"b": "]}" * 50}, -1.25, [], 10**70], "c": []}, indent=1)


def parse(text, size):
    parts = (text[i : i + size] for i in range(0, len(text), size))
    return {
        name: list(value) if isinstance(value, Iterator) else value
        for name, value in members(parts, "data")
    }


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("text", [TEXT, "{}", '{"data": []}', '{"data": 1}'], ids=range(4))
def test_it_reads_what_json_does(text, size):
    assert parse(text, size) == json.loads(text)


def test_what_is_not_json_is_refused():
    cut = (TEXT[:end] for end in range(len(TEXT)))
    for text in (*cut, TEXT + "{}", '{"data": [1,]}', '{"data": [1 2]}', "{1: 2}"):
        with pytest.raises(ValueError, match="character"):
            parse(text, 7)
