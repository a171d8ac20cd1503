"""Which way of reaching OpenGL works here. A process can try only one, so each gets its own."""

import os
import subprocess
import sys

PROBE = "from dm_control.mujoco import Physics; Physics.from_xml_string('<mujoco/>').render(8, 8)"


def working_backend() -> str | None:
    """A value of MUJOCO_GL that draws. If the user has set one, no other is tried."""
    chosen = os.environ.get("MUJOCO_GL")
    usual = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["glfw"]
    return next(filter(_draws, [chosen] if chosen else usual), None)


def what_to_install() -> str:
    chosen = os.environ.get("MUJOCO_GL")
    setting = f" with MUJOCO_GL={chosen}; unset that to try every backend" if chosen else ""
    return (
        f"a video needs OpenGL, and none works here{setting}. On Debian, Ubuntu or Colab: "
        "apt-get install libosmesa6 (or libegl1 with libegl-mesa0, or with a GPU's driver)"
    )


def _draws(backend: str) -> bool:
    command, environment = [sys.executable, "-c", PROBE], os.environ | {"MUJOCO_GL": backend}
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0
