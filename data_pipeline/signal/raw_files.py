"""Finds a raw capture's files, and checks their sizes against the radar's settings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from data_pipeline.captures.paths import pieces
from data_pipeline.captures.ti_stream import MAGIC
from data_pipeline.errors import InputError
from data_pipeline.signal import packets
from data_pipeline.signal.layout import CHIPS, INDEX_HEADER, Layout
from data_pipeline.signal.settings import RawSettings

CASCADE_FILE = re.compile(rf"(?:{'|'.join(CHIPS)})_(\d+)_(?:data|idx)\.bin")
_DCA1000_FILE = re.compile(r"adc_data(_raw)?(_\d+)?\.bin", re.IGNORECASE)
_UDP_HEADER = bytes.fromhex("01000000 b0050000 000000000000")  # Packet 1, of 1,456 bytes.
_HSI_HEADER = bytes.fromhex("dc0ada0c") * 2


class FilePart(NamedTuple):
    path: Path
    size: int  # The bytes that count.


Stream = list[FilePart]  # One chip's files, end to end. A frame may straddle two.


def read_span(stream: Stream | packets.Packets, start: int, size: int) -> bytes:
    if isinstance(stream, packets.Packets):
        return stream.read(start, size)
    found = []
    for path, part_size in stream:
        if wanted := max(0, min(size, part_size - start)):
            with path.open("rb") as file:
                file.seek(start)
                found.append(file.read(wanted))
            if len(found[-1]) < wanted:
                raise InputError(f"{path}: shrank while it was read. Wait until it is complete.")
        start, size = max(0, start - part_size), size - wanted
    return b"".join(found)


def dca1000_stream(path: Path) -> Stream | packets.Packets:
    files = pieces(path, _DCA1000_FILE)
    # Studio keeps the packets (adc_data_Raw_0.bin) beside the samples that it makes of them.
    files = [file for file in files if "raw" not in file.name.casefold()] or files
    files = files or [file for file in sorted(path.iterdir()) if file.suffix in packets.SUFFIXES]
    if not files:
        raise InputError(
            f"{path}: holds no adc_data.bin and no master_0000_data.bin. Give a DCA1000's file, "
            "or the folder of a cascade's capture."
        )
    if files[1:] and not re.search(r"_0+\.bin", files[0].name, re.IGNORECASE):
        raise InputError(f"{path}: holds several captures, such as {files[0].name}. Give one.")
    stream: Stream | packets.Packets = [FilePart(file, file.stat().st_size) for file in files]
    if packets.holds_packets(files[0]):
        if files[1:]:
            raise InputError(f"{path}: holds packets in several files. Join them into one.")
        stream = packets.read_packets(files[0])
        head = stream.read(int(stream.starts[0]), 4096)
    else:
        with files[0].open("rb") as file:
            head = file.read(4096)
    if head.startswith(_UDP_HEADER):
        raise InputError(
            f"{files[0]}: still has a header on every network packet. Run it through mmWave "
            "Studio's Packet_Reorder_Zerofill, and give the adc_data.bin that it writes."
        )
    if head.startswith(_HSI_HEADER):
        raise InputError(
            f"{files[0]}: has a header on every chirp. Record again with `lvdsStreamCfg -1 0 1 0`."
        )
    if MAGIC in head:
        raise InputError(
            f"{files[0]}: holds the firmware's packets of points, and no ADC samples. It needs no "
            "processing: give it to `w2b predict` or `w2b prepare`."
        )
    return stream


def whole_frames(
    stream: packets.Packets, settings: RawSettings, layout: Layout, partial: bool
) -> tuple[list[int], list[str]]:
    """The frames that lost no packet, and a note of the others. Zeros would give false echoes."""
    frame = layout.frame_bytes(settings.chirps)
    if settings.frames and stream.end > settings.frames * frame and not partial:
        raise _wrong_size(stream.path, stream.end, settings.frames, settings, layout, [])
    whole = stream.whole_frames(frame)
    if not whole:
        raise InputError(
            f"{stream.path}: has no frame of {frame:,} bytes with all of its packets. Check that "
            f"{settings.path.name} is what the radar ran, or record again with a longer delay "
            "between packets."
        )
    begun = -(-stream.end // frame) - int(stream.starts[0]) // frame
    note = f"Left out {begun - len(whole):,} of {begun:,} frames, as packets of theirs are missing."
    return whole, [note] * (begun > len(whole))


def count_frames(stream: Stream, settings: RawSettings, layout: Layout, partial: bool) -> int:
    size, frame = sum(part.size for part in stream), layout.frame_bytes(settings.chirps)
    expected = settings.frames or max(1, round(size / frame))
    if size < frame or (size != expected * frame and not partial):
        causes = [
            "the recording was stopped early, or copied in part",
            "network packets were lost and not filled with zeros",
        ]
        if stream[0].path.stem.endswith("_0") and len(stream) == 1:
            causes.insert(0, "it is the first of several parts (give their folder)")
        if len(settings.chirps.receivers) < 4:
            causes.insert(0, f"it has {6 - (layout.lanes or 2)} lanes (give --lanes)")
        raise _wrong_size(stream[0].path, size, expected, settings, layout, causes)
    return size // frame


def cascade_streams(
    folder: Path, settings: RawSettings, layout: Layout, partial: bool
) -> list[Stream]:
    """A stream for each chip. A data file may be longer than the frames that its index counts."""
    frame = layout.frame_bytes(settings.chirps)
    matches = (CASCADE_FILE.fullmatch(path.name) for path in folder.iterdir())
    streams: list[Stream] = [[] for _ in CHIPS]
    for number in sorted({match[1] for match in matches if match}):
        files = [folder / f"{chip}_{number}_data.bin" for chip in CHIPS]
        if missing := [file.name for file in files if not file.is_file()]:
            raise InputError(f"{folder}: lacks {', '.join(missing)}. Copy all four chips' files.")
        counts = [_valid_frames(file, settings, layout, partial) for file in files]
        if len(set(counts)) > 1 and not partial:
            raise InputError(
                f"{folder}: the four chips of set {number} have {', '.join(map(str, counts))} "
                "frames, so one lost some. Add --partial to read as many as all have."
            )
        for stream, file in zip(streams, files, strict=True):
            stream.append(FilePart(file, min(counts) * frame))
    if not any(part.size for part in streams[0]):
        raise InputError(f"{folder}: its index files count no frames. Record again.")
    return streams


def _valid_frames(path: Path, settings: RawSettings, layout: Layout, partial: bool) -> int:
    size, frame = path.stat().st_size, layout.frame_bytes(settings.chirps)
    index = path.with_name(path.name.replace("_data", "_idx"))
    frames, written = max(1, round(size / frame)), size
    if index.is_file():
        with index.open("rb") as file:
            header = file.read(INDEX_HEADER.size)
        if len(header) < INDEX_HEADER.size:
            raise InputError(f"{index}: is cut off. Copy it again, or delete it.")
        *_, frames, written = INDEX_HEADER.unpack(header)
        written = min(size, written or frames * frame)
    if written != frames * frame and not (partial and written >= frame):
        causes = ["the file was copied in part", "the samples are packed in 12 bits"]
        raise _wrong_size(path, written, frames, settings, layout, causes)
    return min(frames, written // frame)


def _wrong_size(
    path: Path, size: int, frames: int, settings: RawSettings, layout: Layout, causes: Sequence[str]
) -> InputError:
    chirps, frame = settings.chirps, layout.frame_bytes(settings.chirps)
    other = f"{settings.path.name} is not what the radar ran"
    if size == 2 * frames * frame or 2 * size == frames * frame:
        causes = [f"{other}: real and complex samples differ by this factor of 2", *causes]
    else:
        causes = [*causes, other]
    shape = (
        f"{chirps.loops} loops x {len(chirps.transmitters)} chirps x {chirps.samples} samples x "
        f"{layout.columns(chirps)} receivers x {chirps.sample_bytes} bytes"
    )
    remedy = " If the settings are right and nothing is missing before the end, give --partial."
    remedy *= size >= frame
    return InputError(
        f"{path}: has {size:,} bytes of samples, and {frames * frame:,} were expected: {frames:,} "
        f"frame(s) of {frame:,} ({shape}). Likely causes: {'; '.join(causes)}.{remedy}"
    )
