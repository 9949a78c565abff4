"""One version, loaded as TF Serving loads it: as a graph in a session."""

from pathlib import Path

import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays
from w2b_tf.inference.export import CARD, CARD_INPUT, Export, warm_up_inputs
from w2b_tf.inference.graph_check import checked_graph
from w2b_tf.serving.server.api import RequestError

v1 = tf.compat.v1


class Servable:
    """It is warm, and has given a valid pose, by the time that it is made."""

    def __init__(self, version: Path) -> None:
        card = Export.read(version).card
        checked_graph(version)
        # Ops run in the calling thread, and a streaming model's are too small even to share out.
        config = v1.ConfigProto(
            inter_op_parallelism_threads=-1, intra_op_parallelism_threads=int(card.has_state)
        )
        self._session = v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            loaded = v1.saved_model.load(self._session, [tf.saved_model.SERVING], str(version))
            self.signatures = dict(loaded.signature_def)
            if "card" not in self.signatures:
                rows = v1.placeholder(tf.int32, [None])
                cards = tf.fill(tf.shape(rows), (version / CARD).read_text("utf-8-sig"))
                self.signatures["card"] = v1.saved_model.predict_signature_def(
                    {CARD_INPUT: rows}, {"card": cards}
                )
        for name, inputs in warm_up_inputs(card).items():
            if not all(self.run(name, inputs).get("valid", [True])):
                raise InputError(f"Its {name} gives no valid pose for an example.")

    def run(self, name: str, inputs: Arrays) -> Arrays:
        signature = self.signatures[name]
        fetches = {key: info.name for key, info in signature.outputs.items()}
        feeds = {info.name: inputs[key] for key, info in signature.inputs.items()}
        try:
            return self._session.run(fetches, feeds)
        except tf.errors.InvalidArgumentError as error:
            raise RequestError(f"The model refused the inputs: {error.message}") from error
