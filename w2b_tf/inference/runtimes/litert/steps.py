"""A streaming model. Its file has a graph for one frame, and may have one for a run of frames."""

from pathlib import Path

import numpy as np

from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Streaming
from w2b_tf.inference.runtimes import in_turn, joined
from w2b_tf.inference.runtimes.litert.interpreter import load_networks
from w2b_tf.inference.runtimes.litert.points import choose, usable_points


class StatefulSteps:
    def __init__(self, version: Path, streaming: Streaming) -> None:
        self._streaming = streaming
        # By their frames. Both give the same bits, and the longer takes less time a frame.
        self._networks = {
            int(network.get_input_details()["present"]["shape"][1]): network
            for network in load_networks(version, threads=1)
        }

    def __call__(self, inputs: Arrays) -> Arrays:
        """Each row is another person's frame."""
        results = []
        for i in range(len(inputs["lengths"])):
            row = {name: values[i : i + 1] for name, values in inputs.items()}
            state = {name: row.pop(name) for name in self._streaming.state_widths}
            outputs, state = self.sequence(row, state)
            results.append(outputs | state)
        return joined(results)

    def sequence(self, frames: Arrays, state: Arrays) -> tuple[Arrays, Arrays]:
        frames, sound = _capped(frames, self._streaming.max_points)
        started = np.logical_or.accumulate(frames["present"][:, 0] > 0)
        started |= state["state_centre"][0, -1] > 0
        outputs, state = in_turn(self._run, frames, state, sorted(self._networks))
        valid = sound & started & np.isfinite(outputs["joints"]).all(axis=(1, 2))
        if not valid.all():
            for name, blank in (("joints", 0), ("radius", 0), ("codes", -1)):
                outputs[name][~valid] = blank
        return outputs | {"valid": valid}, state

    def _run(self, inputs: Arrays) -> Arrays:
        for name in ("points", "present", "elapsed_s"):
            inputs[name] = inputs[name][None]
        return self._networks[inputs["present"].shape[1]](**inputs)


def _capped(frames: Arrays, most: int) -> tuple[Arrays, np.ndarray]:
    """`models.frames.cap_frames`, padded to `most`, and which frames are sound."""
    frames = dict(frames)
    points, lengths, elapsed_s = frames["points"], frames.pop("lengths"), frames["elapsed_s"]
    kept, sound = usable_points(points, lengths, elapsed_s)
    kept &= sound[:, None]
    filled, (chosen, own) = kept.any(axis=1), choose(kept, most)
    present = np.zeros((len(points), most), bool)
    present[filled] = own
    padded = np.zeros((*present.shape, points.shape[2]), np.float32)
    padded[present] = points.reshape(-1, points.shape[2]).take(chosen[own], axis=0)
    frames |= {"points": padded, "present": present.astype(np.float32)}
    return frames | {"elapsed_s": np.where(filled, elapsed_s, 0).astype(np.float32)}, sound
