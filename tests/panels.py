"""What a figure really shows."""

import numpy as np


def assert_every_panel_has_data(figure):
    panels = [panel for panel in figure.axes if panel.get_label() != "<colorbar>"]
    assert panels
    for panel in panels:
        # A guide line, such as the end of priming, is placed in the panel's own coordinates.
        series = [n.get_ydata() for n in panel.lines if n.get_transform() is panel.transData]
        series += [image.get_array() for image in panel.images]
        series += [[bar.get_height()] for bar in panel.patches]
        assert series, panel.get_title()
        assert all(len(y) and np.isfinite(np.asarray(y, float)).all() for y in series)
        assert panel.get_xlabel() and panel.get_ylabel()
