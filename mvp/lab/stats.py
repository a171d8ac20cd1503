"""Statistics over seeds."""

from typing import Any

import numpy as np
from scipy import stats


def half_width(deviation: Any, count: Any, confidence: float = 0.95) -> Any:
    """Half of Student's t interval for a mean. One seed has none, and gives NaN."""
    return stats.t.ppf((1 + confidence) / 2, count - 1) * deviation / np.sqrt(count)
