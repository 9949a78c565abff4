import numpy as np
import pytest

from data_pipeline.simulate.settings import Radar
from tools.benchmarks import simulator


def test_the_defaults_still_fit_mars(real_data):
    real = [simulator.Take(j[:100], c[:100]) for j, c in simulator.real_takes(real_data / "mars")]
    simulated = simulator.simulated_takes(real, Radar())
    theirs, ours = (np.concatenate([c for t in ts for c in t.clouds]) for ts in (real, simulated))
    assert len(ours) == pytest.approx(len(theirs), rel=0.15)
    quartiles = [np.percentile(p, (25, 50, 75), axis=0) for p in (ours, theirs)]
    np.testing.assert_allclose(*(q[:, :4] for q in quartiles), atol=0.1)
    np.testing.assert_allclose(*(q[:, 4] for q in quartiles), rtol=0.35)
    assert simulator.count_correlation(real, simulated) > 0.5
