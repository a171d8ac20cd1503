"""Which way of reaching OpenGL works here. A process can try only one, so each gets its own."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from mvp.errors import InputError

PROBE = """
import mujoco
with mujoco.Renderer(mujoco.MjModel.from_xml_string("<mujoco/>"), 8, 8):
    from OpenGL import GL
    print(GL.glGetString(GL.GL_RENDERER).decode("ascii", "ignore"))
"""
SOFTWARE = ("llvmpipe", "softpipe", "swrast", "software")  # in the names of such renderers
# EGL finds a driver through a file that names it. Colab has NVIDIA's driver, but not that file.
DRIVER_FILES, NVIDIA_FILE = (
    "__EGL_VENDOR_LIBRARY_FILENAMES",
    Path(__file__).parent / "nvidia_egl.json",
)


def working_backend() -> str | None:
    """A value of MUJOCO_GL that draws. If the user has set one, no other is tried."""
    chosen = os.environ.get("MUJOCO_GL")
    usual = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["glfw"]
    backends = [chosen] if chosen else usual
    if "egl" in backends and _needs_nvidia_file():
        os.environ[DRIVER_FILES] = str(NVIDIA_FILE)
    return next(filter(_renderer, backends), None)


def renderer_name() -> str:
    """The backend, and the GPU or the software that draws for it."""
    if not (backend := working_backend()):
        raise InputError(what_to_install("learning from pixels"))
    name = _renderer(backend)
    return f"{backend}, {name}" + (", in software, without a GPU" if _is_software(name) else "")


def what_to_install(purpose: str = "a video") -> str:
    chosen = os.environ.get("MUJOCO_GL")
    setting = f" with MUJOCO_GL={chosen}; unset that to try every backend" if chosen else ""
    return (
        f"{purpose} needs OpenGL, and none works here{setting}. On Debian, Ubuntu or Colab: "
        "apt-get install libosmesa6 (or libegl1 with libegl-mesa0, or with a GPU's driver)"
    )


def _needs_nvidia_file() -> bool:
    """Whether EGL draws on the GPU with our file, and not without it."""
    if DRIVER_FILES in os.environ or not shutil.which("nvidia-smi"):
        return False
    usual = _renderer("egl")
    return (not usual or _is_software(usual)) and bool(_probe("egl", str(NVIDIA_FILE)))


def _is_software(renderer: str) -> bool:
    return any(word in renderer.lower() for word in SOFTWARE)


def _renderer(backend: str) -> str:
    return _probe(backend, os.environ.get(DRIVER_FILES))


@cache
def _probe(backend: str, driver_files: str | None) -> str:
    """OpenGL's name for what draws, or an empty string if nothing does."""
    environment = os.environ | {"MUJOCO_GL": backend}
    if driver_files:
        environment[DRIVER_FILES] = driver_files
    command = [sys.executable, "-c", PROBE]
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    return "" if done.returncode else done.stdout.strip().rpartition("\n")[2]
