from lessons.grading.written import relinked  # noqa: F401
