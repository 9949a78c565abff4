"""Other people's .npy and .npz files: no pickles, and each size is checked before it is read."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from data_pipeline.errors import InputError

MAX_ARRAY_BYTES = 1 << 30
REMEDY = "Copy it again, or move it out of the folder."


def read_npy(path: Path, limit: int = MAX_ARRAY_BYTES) -> np.ndarray:
    with _error_context(path), path.open("rb") as file:
        return _read(file, "its array", limit)


def npz_keys(path: Path) -> set[str]:
    with _error_context(path), zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def npz_checksum(path: Path) -> int:
    """32 bits that follow the arrays, however they are compressed. Only the directory is read."""
    with _error_context(path), zipfile.ZipFile(path) as archive:
        return zlib.crc32(repr(sorted((i.filename, i.CRC) for i in archive.infolist())).encode())


def read_npz(
    path: Path, keys: Iterable[str], limit: int = MAX_ARRAY_BYTES
) -> dict[str, np.ndarray]:
    """Those of `keys` that the file has. Its other entries may be huge, or pickled."""
    arrays = {}
    with _error_context(path), zipfile.ZipFile(path) as archive:
        for key in keys:
            if f"{key}.npy" in archive.namelist():
                with archive.open(f"{key}.npy") as file:
                    arrays[key] = _read(file, f"`{key}`", limit)
    return arrays


def numbers(path: Path, name: str, array: np.ndarray | None, *shape: int | None) -> np.ndarray:
    """The array, if it is numeric and has this shape. None stands for any length."""
    if (
        array is not None
        and array.dtype.kind in "fiu"
        and array.ndim == len(shape)
        and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
    ):
        return array
    wanted = ", ".join("n" if length is None else str(length) for length in shape)
    found = "none" if array is None else f"{array.dtype} {array.shape}"
    raise InputError(f"{path}: needs {name} of shape ({wanted}), but has {found}. {REMEDY}")


def _read(file: IO[bytes], name: str, limit: int) -> np.ndarray:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{name} is a pickle, which w2b never runs. Save it as plain numbers.")
    if math.prod(shape) * max(dtype.itemsize, 1) > limit:
        raise InputError(
            f"{name}, of shape {shape}, is over the limit of {limit >> 20} MiB. {REMEDY}"
        )
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


@contextmanager
def _error_context(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError as error:
        raise InputError(f"{path}: missing. Copy it again.") from error
    except (
        *(OSError, EOFError, ValueError, TypeError, OverflowError, RuntimeError),
        *(SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise InputError(f"{path}: cut off or damaged ({error}). {REMEDY}") from error
