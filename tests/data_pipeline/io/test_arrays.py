import io
import zipfile

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.io import arrays


def both_forms(folder, content):
    """Reads the bytes as an .npy file, and as an entry of an .npz file."""
    (folder / "a.npy").write_bytes(content)
    with zipfile.ZipFile(folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", content)
    return lambda: arrays.read_npy(folder / "a.npy"), lambda: arrays.read_npz(folder / "a.npz", "x")


def test_pickles_are_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(content := io.BytesIO(), np.array([Trap()]))
    for read in both_forms(tmp_path, content.getvalue()):
        with pytest.raises(InputError, match=r"a\.np[yz]: .* is a pickle"):
            read()
    assert not (tmp_path / "ran").exists()


def test_a_header_that_asks_for_terabytes_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (1 << 36, 6)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    for read in both_forms(tmp_path, content.getvalue()):
        with pytest.raises(InputError, match=r"a\.np[yz]: .*limit of 1024 MiB"):
            read()


@pytest.mark.filterwarnings("ignore")
def test_a_changed_byte_is_named_or_harmless(tmp_path):
    path, truth = tmp_path / "a.npz", np.arange(12.0).reshape(4, 3)
    np.savez_compressed(path, x=truth)
    whole, faults = path.read_bytes(), []
    for i in range(len(whole)):
        path.write_bytes(whole[:i] + bytes([whole[i] ^ 0x55]) + whole[i + 1 :])
        try:
            found = arrays.numbers(path, "x", arrays.read_npz(path, "x").get("x"), 4, 3)
            np.testing.assert_array_equal(found, truth)
        except InputError as error:
            faults.append(str(error))
    assert len(faults) > 100
    assert all(fault.startswith(f"{path}: ") for fault in faults)
