"""Which way of reaching OpenGL works here. A process can try only one, so each gets its own."""

import os
import subprocess
import sys

PROBE = "import mujoco as m; m.Renderer(m.MjModel.from_xml_string('<mujoco/>'), 8, 8).close()"


def working_backend() -> str | None:
    """A value of MUJOCO_GL that draws. If the user has set one, no other is tried."""
    chosen = os.environ.get("MUJOCO_GL")
    usual = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["glfw"]
    return next(filter(_draws, [chosen] if chosen else usual), None)


def what_to_install(purpose: str = "a video") -> str:
    chosen = os.environ.get("MUJOCO_GL")
    setting = f" with MUJOCO_GL={chosen}; unset that to try every backend" if chosen else ""
    return (
        f"{purpose} needs OpenGL, and none works here{setting}. On Debian, Ubuntu or Colab: "
        "apt-get install libosmesa6 (or libegl1 with libegl-mesa0, or with a GPU's driver)"
    )


def _draws(backend: str) -> bool:
    command, environment = [sys.executable, "-c", PROBE], os.environ | {"MUJOCO_GL": backend}
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0
