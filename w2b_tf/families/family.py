"""All that the engine, evaluation, export and the command line ask of a model and of its task.

A family and a task import TensorFlow inside their methods, so that looking one up stays quick.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from data_pipeline.loading.examples import Examples, spread_over
from data_pipeline.options import Options

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import keras

    from data_pipeline.captures.profile import Profile
    from data_pipeline.loading.batching import Batch
    from data_pipeline.mounting import Mounting
    from data_pipeline.records import Dataset, Subset
    from data_pipeline.skeletons import Skeleton
    from data_pipeline.windows import Arrays
    from w2b_tf.evaluation.comparison import Choices, Comparison
    from w2b_tf.evaluation.report.page import Section
    from w2b_tf.evaluation.scores import Scores
    from w2b_tf.inference.card import BaseCard
    from w2b_tf.inference.export import Export
    from w2b_tf.serving.export.writer import Graphs
    from w2b_tf.training.recipes import BaseRecipe, RunData
    from w2b_tf.training.request import Request
    from w2b_tf.training.run import Run
    from w2b_tf.training.stage import Stage
    from w2b_tf.viz.table_formats import Table


class Prediction(NamedTuple):
    """What `w2b predict` is asked to do with one capture."""

    capture: Path
    out: Path
    options: Options = Options()
    angles: bool = False
    picture: Path | None = None
    room: bool = False


class Task(ABC):
    """What a model reads and gives, and so how it is scored, compared and used."""

    name: str  # In an export's card.
    flag: str  # As --task names it.
    reads: str  # In words, for messages.
    data_kinds: tuple[str, ...]  # Of prepared data.
    labels: tuple[str, ...]  # Of a batch.
    recipe: str  # The default.
    demo_recipe: str
    simulated_split: str
    simulation_minutes: float  # By default.
    simulation_flags: tuple[str, ...]  # Those of `w2b simulate` that it takes.
    timed_batch: int  # At which a report gives throughput and memory.
    output_formats: tuple[str, ...]  # Of `w2b predict`. The first is the default.

    @abstractmethod
    def demo_data(self) -> Dataset:
        """For a run that was given none."""

    @abstractmethod
    def simulate(self, out: Path, minutes: float, seed: int, **flags: Any) -> Dataset: ...

    @abstractmethod
    def summarise(self, figures: Mapping[str, float]) -> str:
        """A stage's validation figures in a few words."""

    @abstractmethod
    def scores_type(self) -> type[Scores]: ...

    @abstractmethod
    def format_report(self, summary: dict[str, Any], detailed: bool = True) -> str: ...

    @abstractmethod
    def compare(self, runs: Sequence[Run], choices: Choices) -> Comparison: ...

    @abstractmethod
    def tables(self, comparison: Any) -> list[Table]: ...

    @abstractmethod
    def report_sections(self, comparison: Any) -> list[Section]: ...

    @abstractmethod
    def estimator(self, export: Export, runtime: str, mounting: Mounting | None) -> Any: ...

    @abstractmethod
    def targets(self, job: Prediction) -> list[Path]:
        """The files that `predict` might replace. It refuses a job that is not for this task."""

    @abstractmethod
    def predict(self, job: Prediction, estimator: Callable[[], Any]) -> list[str]:
        """Gives lines to print. It asks for the estimator only once the capture has been read."""

    @abstractmethod
    def show_demo(self, estimator: Any, report: dict[str, Any], out: Path) -> list[str]:
        """Predicts and draws a new scene, and gives a verdict and lines that name the files."""


class Family(ABC):
    """`recipe`, `statistics`, `model` and `data` are always of the family's own types."""

    name: str  # As the `family` field of its recipes has it.
    task: Task
    recipe_type: type[BaseRecipe]
    statistics_type: type
    presets: Mapping[str, BaseRecipe]  # By the name that --recipe takes.
    references: tuple[str, ...] = ()  # Presets that a comparison takes differences from.
    sample = "window"  # What one prediction reads.
    tunable = False  # If so, it needs the four methods for fine-tuning.

    @abstractmethod
    def open_data(
        self, folder: Path, split: str, recipe: Any, extra: Mapping[str, Sequence[Path]]
    ) -> RunData: ...

    @abstractmethod
    def find_statistics(self, data: Any, recipe: Any) -> tuple[Any, Profile | None]:
        """What the model takes from its training frames, and what radar they are from."""

    @abstractmethod
    def made_up_statistics(self, recipe: Any) -> Any:
        """For a model that is only timed."""

    @abstractmethod
    def build_model(self, recipe: Any, statistics: Any, seed: int = 0) -> keras.Model: ...

    @abstractmethod
    def make_stage(self, name: str, model: Any, data: Any, recipe: Any) -> Stage: ...

    @abstractmethod
    def examples(self, model: Any, data: Any, subset: Subset) -> Examples:
        """With their labels."""

    @abstractmethod
    def network_inputs(self, model: Any, batch: Batch) -> Batch:
        """From a batch of `examples`."""

    def samples(self, model: Any, data: Any, count: int) -> Arrays:
        """From across the test data, to measure costs on."""
        return spread_over(self.examples(model, data, "test"), count)

    @abstractmethod
    def score(self, run: Run, subset: Subset, data_folder: Path | None) -> Scores: ...

    @abstractmethod
    def make_card(self, recipe: Any, statistics: Any, profile: Profile | None) -> BaseCard: ...

    @abstractmethod
    def export_graphs(self, model: Any) -> Graphs: ...

    def open_early(self, request: Request, start_pool: Callable[[], Executor]) -> RunData | None:
        """Before TensorFlow is imported, it may open the data and set a pool to work on it."""
        return None

    def simulate_scenes(self, recipe: Any, minutes: float, skeleton: Skeleton) -> Dataset:
        """For a recipe that has `scenes`."""
        raise NotImplementedError

    def is_users_own(self, recipe: Any) -> bool:
        """Whether the model has code that a new process would lack."""
        return not type(self).__module__.startswith(f"{__package__}.")

    def tuning_recipe(self, recipe: Any) -> BaseRecipe:
        raise NotImplementedError

    def adaptation_recipe(self, recipe: Any) -> BaseRecipe | None:
        """For tuning with no labels, if it can. It then needs `rehearsal_data` too."""
        return None

    def rehearsal_data(self, recipe: Any, statistics: Any) -> Dataset:
        """Labelled data that keeps up a model's skills while it adapts."""
        raise NotImplementedError

    def check_tuning_data(self, recipe: Any, statistics: Any, data: Path) -> None:
        raise NotImplementedError

    def tuned_statistics(self, old: Any, new: Any) -> Any:
        raise NotImplementedError

    def tuning_report(self, run: Run) -> str:
        raise NotImplementedError
