"""Fine-tunes a trained streaming model, and fits its radius to the new data."""

from data_pipeline.loading.windows import Arrays
from w2b_tf.families.stream.calibration_stage import fit_widening
from w2b_tf.families.stream.sequence_stages import StreamLocalizationStage


class StreamTuningStage(StreamLocalizationStage):
    def kept_weights(self, best: Arrays) -> Arrays:
        # The old widening was for strangers in another room, and would now be far too much.
        return best | fit_widening(self, best, share=1.0)
