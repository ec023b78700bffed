"""The live figure of demands on a line."""

from ipywidgets import VBox

from .live import live_figure, slider

PRESETS = {  # each demand is (z, label)
    "Two points": [(1, 1), (-1, 0)],
    "Contradiction": [(1, 1), (1, 0)],
    "Narrow gap": [(-2, 0), (2, 1), (0.2, 0), (0.5, 1)],
    "First probe": [(-2, 0), (2, 1), (-1, 1)],
    "Second probe": [(-2, 0), (2, 1), (1, 0)],
    "Both probes": [(-2, 0), (2, 1), (-1, 1), (1, 0)],
}


def line_figure() -> VBox:
    """Labelled points that the reader moves along a line, beside the heads that meet them all."""
    return live_figure(
        "line",
        {"presets": [{"name": name, "points": points} for name, points in PRESETS.items()]},
        {"margin": slider("Margin", 1.0, 0.2, 2.5, 0.1)},
        caption="Click or tap above the axis to add a point of class 1, and below it for class 0. Drag a point to move "
        "it, and across the axis to relabel it. From the keyboard, the arrows move and relabel, and space selects the "
        "next point. The margin is how far the right class must lead. In the second panel, solid green heads lead by "
        "that much at every point, and faint ones by less.",
        alt="Labelled points on a line with a straight line that separates them, beside the region of all slopes and "
        "intercepts that do so. The region narrows as points are added, and vanishes when the labels alternate.",
    )
