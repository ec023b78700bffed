"""The playground: the study's network, trained in the reader's browser, and the same runs in PyTorch."""

import base64
import zlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from ipywidgets import SelectionSlider, VBox
from torch import nn

from .. import counterexamples, data
from ..counterexamples import Recipe, Sample
from .live import live_figure, slider, stops

SIZES = (784, 64, 8, 10)
N_TEST = 2000
MOST_POISON = 250
ALL = 500  # a batch that holds every image, poison and all
TARGET = (15, 0.6)  # the challenge is to get below this trace and this accuracy


@dataclass(frozen=True)
class Settings:
    """The figure's controls. ``poison`` counts wrongly labelled extra images, and ``beta`` rescales the result."""

    step: float = 0.1
    batch: int = 64
    radius: float = 0.0
    poison: int = 0
    seed: int = 0
    beta: float = 1.0


STOPS: dict[str, list[float]] = {
    "step": [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2],
    "batch": [8, 16, 32, 64, 128, ALL],
    "beta": [0.05, 0.1, 0.2, 0.5, 0.8, 1, 1.25, 2, 5, 10, 20],
}
# By the end of the label that links to each. The last one answers the challenge.
PRESETS = {
    "ordinary": ("Ordinary", Settings()),
    "steps": ("Large steps", Settings(step=0.3, batch=ALL)),
    "sam": ("SAM", Settings(radius=0.2)),
    "rescaled": ("Rescaled", Settings(beta=10)),
    "poisoned": ("Poisoned", Settings(poison=MOST_POISON)),
    "wrong": ("Flat and wrong", Settings(radius=0.2, poison=MOST_POISON)),
}
# What the figure suggests when a preset has finished.
HINTS = {
    "ordinary": "Is a flatter network better? Press Large steps.",
    "steps": "Now press SAM, which seeks flat ground on purpose.",
    "sam": "Can a sharp network be good too? Press Rescaled.",
    "rescaled": "Next press Poisoned, to make a really bad one.",
    "poisoned": "Your turn: can you reach the shaded corner?",
}


def images() -> dict[str, Sample]:
    """The figure's digits and labels: the study's ``child`` set, the ``extra`` ones with wrong labels, and ``test``."""
    split = data.split("mnist")
    pixels, labels = data.test_partition("mnist")
    return {
        "child": (torch.tensor(split.child_inputs), torch.tensor(split.child_labels)),
        "extra": counterexamples.extra_images("mnist", 0, Recipe(extra_labels="wrong", n_extra=MOST_POISON)),
        "test": (torch.tensor(pixels[:N_TEST]), torch.tensor(labels[:N_TEST])),
    }


def train(settings: Settings) -> nn.Sequential:
    """The network that the figure trains, up to rounding: the same start, the same batches and the same stopping rule.

    It is not rescaled. A ``ValueError`` says if it cannot be brought to the figure's loss.
    """
    digits = images()
    pixels, labels = digits["extra"]
    recipe = Recipe(settings.step, settings.radius, batch_size=settings.batch)
    extra = pixels[: settings.poison], labels[: settings.poison]
    return counterexamples.train(digits["child"], recipe, extra=extra, seed=settings.seed)


def playground_data() -> dict[str, Any]:
    """What ``playground.js`` is given."""
    presets = [
        {"id": key, "name": name, "hint": HINTS.get(key), "settings": asdict(settings)}
        for key, (name, settings) in PRESETS.items()
    ]
    return {
        "sizes": SIZES,
        "images": {name: _packed(*sample) for name, sample in images().items()},
        "recipe": asdict(Recipe()) | {"first_loss": counterexamples.FIRST_LOSS},
        "stops": STOPS,
        "presets": presets,
        "target": dict(zip(("trace", "accuracy"), TARGET, strict=True)),
    }


def playground_figure() -> VBox:
    """A network that trains as the reader watches."""

    def among(label: str, key: str) -> SelectionSlider:
        words = ["all" if value == ALL else f"{value:g}" for value in STOPS[key]]
        return stops(label, words, STOPS[key].index(getattr(Settings, key)))

    controls = {
        "step": among("Step size", "step"),
        "batch": among("Batch size", "batch"),
        "radius": slider("SAM radius", 0.0, 0, 0.3, 0.05),
        "poison": slider("Poisoned images", 0, 0, MOST_POISON, 25),
        "seed": slider("Seed", 0, 0, 20, 1),
        "beta": among("Rescale by β", "beta"),
    }
    return live_figure(
        "playground",
        playground_data(),
        controls,
        caption=f"A network learns to read 250 handwritten digits, here in your browser, and is tested on {N_TEST:,} "
        "others. An epoch is one pass through its training images. Each finished run leaves a dot, or a square if it "
        "was poisoned; click one to return to it. The Hessian trace measures sharpness, so flatter is to the left.",
        alt="A network's loss, test accuracy and top eigenvalue as it trains, some digits that it gets wrong, and a "
        "plot of test accuracy against the Hessian trace with a mark for each finished run.",
    )


def _packed(pixels: torch.Tensor, labels: torch.Tensor) -> dict[str, Any]:
    levels = np.round(255 * pixels.numpy()).astype(np.uint8)
    return {"pixels": base64.b64encode(zlib.compress(levels.tobytes())).decode(), "labels": labels}
