"""The code that draws lessons/diagrams. `python -m lessons.instructor.diagrams` draws them all."""
