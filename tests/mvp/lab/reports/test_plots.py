import numpy as np
import pytest

from mvp.lab.reports import plots


@pytest.mark.parametrize(
    ("values", "scale"),
    [([1, 11], "log"), ([2, 3], "linear"), ([0, -5, 2, np.nan, np.inf], "linear"), ([], "linear")],
)
def test_an_axis_is_logarithmic_only_if_its_curves_span_a_power_of_ten(values, scale):
    _, (panel,) = plots.panels(1)
    panel.plot(np.multiply(values, 100))
    panel.axvline(0)  # whose heights, 0 and 1, are shares of the panel
    plots.log_scale(panel)
    assert panel.get_yscale() == scale
