"""Runs the requests that queued up during the last batch as the next one, and waits for none."""

import asyncio
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from data_pipeline.windows import Arrays
from w2b_tf.serving.server.api import MOST_VALUES
from w2b_tf.serving.server.configs import MOST_ROWS

Run = Callable[[str, Arrays], Arrays]


@dataclass(eq=False)
class _Request:
    run: Run
    signature: str
    inputs: Arrays
    answer: asyncio.Future[Arrays]


class Batcher:
    def __init__(self) -> None:
        self._waiting: list[_Request] = []
        self._worker: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)

    async def __call__(self, run: Run, signature: str, inputs: Arrays) -> Arrays:
        """`run(signature, inputs)`, perhaps together with others' inputs."""
        request = _Request(run, signature, inputs, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await request.answer

    async def _work(self) -> None:
        while batch := self._take():
            await self._answer(batch)

    def _take(self) -> list[_Request]:
        """The oldest request that is still wanted, and those that can join it."""
        batch: list[_Request] = []
        left = []
        for request in self._waiting:
            if request.answer.cancelled():
                continue
            if not batch or _fit([*batch, request]):
                batch.append(request)
            else:
                left.append(request)
        self._waiting = left
        return batch

    async def _answer(self, batch: list[_Request]) -> None:
        try:
            answers = await asyncio.get_running_loop().run_in_executor(self._thread, _run, batch)
        except Exception as error:
            if len(batch) > 1:  # One client's fault must not fail the others.
                for request in batch:
                    await self._answer([request])
            elif not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
            return
        for request, answer in zip(batch, answers, strict=True):
            if not request.answer.cancelled():
                request.answer.set_result(answer)


def _fit(batch: list[_Request]) -> bool:
    """Whether they call the same thing, and once padded are no larger than one request may be."""
    first, last = batch[0], batch[-1]
    if (first.run, first.signature) != (last.run, last.signature):
        return False
    shapes = (_merged_shape([request.inputs[name] for request in batch]) for name in first.inputs)
    return all(shape[0] <= MOST_ROWS and math.prod(shape) <= MOST_VALUES for shape in shapes)


def _run(batch: list[_Request]) -> list[Arrays]:
    first = batch[0]
    if len(batch) == 1:
        return [first.run(first.signature, first.inputs)]
    inputs = {name: _merged([request.inputs[name] for request in batch]) for name in first.inputs}
    outputs = first.run(first.signature, inputs)
    ends = np.cumsum([len(next(iter(request.inputs.values()))) for request in batch])
    return [
        {name: values[start:end] for name, values in outputs.items()}
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def _merged_shape(parts: Sequence[np.ndarray]) -> tuple[int, ...]:
    rows, *others = zip(*(part.shape for part in parts), strict=True)
    return sum(rows), *map(max, others)


def _merged(parts: Sequence[np.ndarray]) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    # With NaN, a length that runs past its cloud is not valid, just as it is alone.
    merged, row = np.full(_merged_shape(parts), np.nan, np.float32), 0
    for part in parts:
        merged[(slice(row, row + len(part)), *map(slice, part.shape[1:]))] = part
        row += len(part)
    return merged
