import json
import struct

import numpy as np
import pytest

import data_pipeline
from data_pipeline.captures.assemble import CaptureSettings
from data_pipeline.captures.recorded_file import Chunk
from data_pipeline.captures.ti_frames import Framer
from tests.support.wire import CFG, packet, rows

PLACES = [[], [(0.5, 2.0)], [(0.5, 2.25), (-1.0, 3.0)], []]


def stream(record_type):
    packets = []
    for number, places in enumerate(PLACES):
        records = [(1, rows("<4f", [(0, 2, 0, 1)]))] if number != 2 else []
        tracks = [
            struct.pack("<I27f", i, x, y, 1.0, *[9.0] * 24) for i, (x, y) in enumerate(places)
        ]
        packets.append(packet(number, records + [(record_type, b"".join(tracks))] * bool(places)))
    return b"".join(packets)


def places_in(frames):
    return [[] if f.tracks is None else [*map(tuple, f.tracks.tolist())] for f in frames]


@pytest.mark.parametrize("record_type", [1010, 308])
def test_packets_give_their_tracks_from_a_file_and_from_a_board(tmp_path, record_type):
    (tmp_path / "a.dat").write_bytes(stream(record_type))
    recording = data_pipeline.read(tmp_path / "a.dat", frame_rate=10)
    assert places_in(recording) == PLACES
    assert [len(points) for _, _, points in recording] == [1, 1, 0, 1]

    framer = Framer(CFG, CaptureSettings(10, None, None))
    packed = framer.feed(Chunk(0.0, stream(record_type))) + framer.finish()
    assert places_in(map(framer.unpack, packed)) == PLACES


def test_the_visualizers_file_gives_its_tracks(tmp_path):
    data = [
        {"frameData": {"frameNum": i, "trackData": [[0, x, y, *[np.nan] * 13] for x, y in places]}}
        for i, places in enumerate(PLACES)
    ]
    (tmp_path / "replay_1.json").write_text(json.dumps({"cfg": CFG.splitlines(), "data": data}))
    assert places_in(data_pipeline.read(tmp_path / "replay_1.json")) == PLACES
