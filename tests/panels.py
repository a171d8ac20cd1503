"""What a figure really shows."""

import numpy as np


def thick(panel):
    """The lines that stand for methods, without the seeds and the marks."""
    return [line for line in panel.lines if line.get_zorder() == 3 and not line.get_gid()]


def marked(panel, mark):
    return [x for line in panel.lines if line.get_gid() == mark for x in line.get_xdata()[:1]]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def assert_every_panel_has_data(figure):
    panels = [panel for panel in figure.axes if panel.get_label() != "<colorbar>"]
    assert panels
    for panel in panels:
        series = [line.get_ydata() for line in panel.lines if not line.get_gid()]
        series += [image.get_array().compressed() for image in panel.images]
        series += [[bar.get_height()] for bar in panel.patches]
        assert series, panel.get_title()
        assert all(len(y) and np.isfinite(np.asarray(y, float)).all() for y in series)
        assert panel.get_xlabel() and (panel.get_ylabel() or panel.get_gid() == "named rows")
