"""`w2b predict` with a model for heatmaps: a folder of frames to COCO's JSON, and a picture."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.mmvr_files import read_recording, write_frame
from data_pipeline.heatmaps.records import HeatmapFrame, HeatmapRecording, People
from data_pipeline.heatmaps.scaling import log_maps
from data_pipeline.io.files import atomic_write
from data_pipeline.io.progress import progress
from data_pipeline.store import manifest
from w2b_tf.families.family import Prediction
from w2b_tf.inference.heatmap_estimator import HeatmapEstimator
from w2b_tf.inference.outputs import coco

_NEW_PERSON = 1000  # Not one of the simulated data set's.


def predict(job: Prediction, load: Callable[[], HeatmapEstimator]) -> list[str]:
    recording = _read(job.capture, job.options.frame_rate)
    written = write_people(load(), recording, job.out, job.picture)
    counts = f"{written.detections:,} detections in {written.images:,} frames"
    return [f"Wrote {job.out}: {counts}.", *[f"Wrote {job.picture}."] * bool(job.picture)]


def show_demo(estimator: HeatmapEstimator, out: Path) -> list[str]:
    from data_pipeline.simulate.heatmaps.scenes import RoomScene

    frames, found, picture = out / "frames", out / "people.json", out / "demo.png"
    if not frames.exists():
        scene = RoomScene((_NEW_PERSON,), frames=45, people=2)
        with atomic_write(frames) as draft:
            draft.mkdir()
            for i in range(scene.frames):
                write_frame(draft, HeatmapFrame(i, scene.maps(i), scene.people(i)))
    write_people(estimator, read_recording(frames), found, picture)
    return [
        "That is after a short training, in simulated rooms that it has not seen.",
        f"People:    {found}, from {frames}",
        f"Picture:   {picture}",
    ]


def write_people(
    estimator: HeatmapEstimator, recording: HeatmapRecording, out: Path, picture: Path | None
) -> coco.ResultCounts:
    """The picture has three frames, with any labels that the recording has."""
    seen = progress(estimator.predict(recording), len(recording), "frames", "Predicting")
    if not picture:
        return coco.write_results(out, _images(seen))
    from w2b_tf.viz.pictures import write_png
    from w2b_tf.viz.planes import PicturedFrame, pictured, planes_picture

    shown, scenes = pictured(recording.frame_numbers), []

    def keeping_scenes() -> Iterator[tuple[HeatmapFrame, People]]:
        for frame, people in seen:
            if frame.number in shown:
                true, title = recording.people(frame.number), f"frame {frame.number}"
                scenes.append(PicturedFrame(log_maps(frame.maps), people, true, title))
            yield frame, people

    written = coco.write_results(out, _images(keeping_scenes()))
    write_png(planes_picture(scenes), picture)
    return written


def _images(seen: Iterable[tuple[HeatmapFrame, People]]) -> Iterator[coco.ImageResults]:
    return (coco.ImageResults(frame.number, people) for frame, people in seen)


def _read(path: Path, frame_rate: float | None) -> HeatmapRecording:
    if path.is_file():
        raise InputError(
            f"{path}: is a file, and this is a model for heatmaps. Give a folder of frames, "
            "such as d1s1/000 of MMVR or the --out of `w2b process`."
        )
    if (path / manifest.FILE_NAME).is_file():
        from data_pipeline.store.heatmaps import HeatmapStore

        store = HeatmapStore(path, lazy=True)
        first = store.source / (store.manifest.recordings[0].folder or "")
        raise InputError(f"{path}: is prepared data. Give one of its recordings, such as {first}.")
    return read_recording(path, frame_rate)
