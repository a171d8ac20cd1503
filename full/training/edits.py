"""Whether an update may be recorded once and then replayed, as a CUDA graph or a trace does.

A replay repeats the operations of one call, and runs no Python. A counter, an `if` or a call of
`random` in the user's code would keep its first value, so only our own, unedited code is recorded.
"""

from full.loading import NAMES
from full.training.state import State
from mvp.core.batching.guard import CORE, is_unedited

# What a recorded update passes through or stands in for, beside the algorithm's file.
RECORDED = (
    *CORE,
    "mvp.core.frames",
    "mvp.core.heads",
    "mvp.core.images",
    "mvp.core.memory",
    "mvp.core.replay",
    "full.training.loop",
    "full.training.state",
)


def own_code(state: State) -> str | None:
    """Names the user's code that can run within an update, if there is any."""
    config = state.config
    if config.algorithm not in NAMES:
        return "your own algorithm"
    # A batched network refuses hooks. On any other, an intervention or a diagnostic can leave one.
    takes_hooks = not all(learner.network.batched for learner in state.learners.values())
    leaves_hooks = any(map(callable, [*config.interventions, *config.diagnostics]))
    kinds = {
        "your own equations": config.equations,
        "your own encoder": config.encoder,
        "your own intervention or diagnostic": takes_hooks and leaves_hooks,
        "your edit of the code": not is_unedited(f"full.algorithms.{config.algorithm}", *RECORDED),
    }
    return next((kind for kind, present in kinds.items() if present), None)
