"""python -m tests.full.runs.killer TARGET CALL SHARE FLAGS...: full.train, ended by SIGKILL.

It dies SHARE of the way through the CALL-th call of the function TARGET, measured by the call
before, and first prints where it is. So a random moment does not depend on the machine's speed.
"""

import json
import os
import pkgutil
import signal
import sys
import traceback

from full.train import main
from full.training.state import State


def die():
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    state = next(s for f in frames if isinstance(s := f.f_locals.get("state"), State))
    where = {
        "functions": [frame.f_code.co_qualname for frame in frames],
        "steps": int(state.clock.steps[0]),
        "priming": bool(state.clock.priming[0]),
    }
    print(json.dumps(where), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def arm(target, call, share):
    owner, name = target.rsplit(".", 1)
    function, events = pkgutil.resolve_name(target), []

    def count(*_):
        events[-1] += 1
        if len(events) == call and events[-1] >= share * events[-2]:
            die()

    def armed(*args, **kwargs):
        events.append(0)
        sys.setprofile(count if len(events) >= call - 1 else None)
        result = function(*args, **kwargs)
        sys.setprofile(None)
        if len(events) == call:
            die()
        return result

    setattr(pkgutil.resolve_name(owner), name, armed)


if __name__ == "__main__":
    arm(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
    main(sys.argv[4:])
