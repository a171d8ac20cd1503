from lessons.runtime.choices import Choices  # noqa: F401
