import struct

import pytest

import data_pipeline
from data_pipeline.store import summary
from tests.support import wire


@pytest.mark.parametrize(("transmitters", "blames_antennas"), [(3, False), (1, True)])
def test_a_flat_cloud_is_blamed_on_antennas_only_if_one_is_off(
    tmp_path, transmitters, blames_antennas
):
    points = wire.rows("<4hBB", [(300 + 20 * i, 1500 + 30 * i, 0, 0, 80, 30) for i in range(4)])
    records = [(301, struct.pack("<4fHH", 0.001, 0.001, 0.25, 1, 4, 0) + points)]
    packets = [wire.packet(i, records, wire.LOW_POWER, 0xA6432) for i in range(1, 6)]
    (tmp_path / "a.bin").write_bytes(b"".join(packets))
    (tmp_path / "b.cfg").write_text(
        f"channelCfg 7 {transmitters} 0\nframeCfg 2 0 250 32 100 0\nsigProcChainCfg 64 2 1 2"
    )
    recording = data_pipeline.read(tmp_path / "a.bin", cfg=tmp_path / "b.cfg")
    [warning] = summary.of_recording(recording)["warnings"]
    assert "sigProcChainCfg" in warning
    assert ("antenna" in warning) == blames_antennas
