from lessons.runtime.scripts import run_script  # noqa: F401
