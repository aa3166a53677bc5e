import numpy as np
import pytest
from scipy import stats

from popdsl.inference.pareto import smoothed


@pytest.mark.parametrize("k", [0.3, 0.9])
def test_it_finds_the_shape_of_a_pareto_tail(k):
    log_weights = np.log(stats.pareto(1 / k).ppf((np.arange(4000) + 0.5) / 4000)) - 700
    result, found = smoothed(log_weights)
    assert found == pytest.approx(k, abs=0.05)
    np.testing.assert_allclose(result[:3000], log_weights[:3000])
