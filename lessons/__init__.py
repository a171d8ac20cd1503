"""The course: each lesson has a text, scripts, and exercises with their checks."""
