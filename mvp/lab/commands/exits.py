"""The exit codes that every command shares. This loads no PyTorch, so any command can afford it."""

import io
import sys
from collections.abc import Callable, Sequence
from functools import wraps

from mvp.settings import InputError

Argv = Sequence[str] | None


class Stopped(KeyboardInterrupt):
    def __init__(self, signal: int) -> None:
        self.signal = signal


def command(main: Callable[[Argv], None]) -> Callable[..., None]:
    """Bad input exits with 2, a failing disk with 1, and a signal with 128 + its number."""

    @wraps(main)
    def guarded(argv: Argv = None) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for consoles that are not UTF-8
        try:
            main(argv)
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(2 if isinstance(error, InputError) else 1) from None
        except KeyboardInterrupt as stop:
            print("Stopped. The same command continues from here.", file=sys.stderr)
            raise SystemExit(128 + (stop.signal if isinstance(stop, Stopped) else 2)) from None

    return guarded
