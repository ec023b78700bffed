"""Live figures: ipywidgets controls linked to a canvas in the browser, so that they need no kernel."""

from .live import choice, live_figure, slider, stops, toggle
