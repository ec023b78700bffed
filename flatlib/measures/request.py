"""The measures that a caller asks for, on the caller's data: checked before any work, and then taken in turn."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike
from torch import nn

from .._support.progress import bar, stage
from ..bank import Bank
from ..catalogue import SHARED_OPTIONS, TABLE, choose
from .batches import Inputs, as_rows
from .costs import FEWEST, as_budget, forecast, passes
from .head import read
from .loans import weights_of
from .mlp import is_chain
from .outputs import UnsupportedModel
from .running import Options, rehearsing, running
from .scoring import Question, unlabelled


class MeasureOptions(Options, total=False):
    """The keywords that :func:`measure_model` hands to the measures that take them."""

    layer: str | None
    drop_mistakes: ArrayLike
    products: int
    steps: int
    draws: int
    seed: int


class Measures(dict[str, float]):
    """One model's measures by name. ``notes`` says why any is missing, and when the bank score is saturated."""

    notes: dict[str, str]

    def __repr__(self) -> str:
        values = [f"{name:<20} {value:.4g}" for name, value in self.items()]
        return "\n".join(values + [f"{name}: {note}" for name, note in self.notes.items()])


class Request:
    """The arguments of :func:`measure_model`. ``together`` adds, by default, the measures of several models."""

    def __init__(
        self,
        data: tuple[Inputs, ArrayLike | None, Inputs | None, Inputs | None],
        batch_size: int | None,
        measures: Sequence[str] | None,
        head: str | nn.Module | None,
        bank: Bank | None,
        options: MeasureOptions,
        together: bool,
    ) -> None:
        known = list(MeasureOptions.__annotations__)
        if unknown := [key for key in options if key not in known]:
            raise TypeError(f"unknown option {unknown[0]!r}: the measures take {', '.join(known)}")
        for key in FEWEST.keys() & options.keys():
            as_budget(options.get(key), key)
        usual = [name for name, row in TABLE.items() if not row.settings and (together or not row.together)]
        self.chosen = usual if measures is None else choose(measures)
        if not self.chosen:
            raise ValueError("measures must name at least one measure")
        self.child = as_rows(*data[:2], batch_size, "child_inputs")
        self.sets = unlabelled(*data[2:], batch_size)
        self.options: dict[str, Any] = {"head": head, "bank": bank, "batch_size": batch_size, **self.sets, **options}
        self.shared: dict[str, Any] = {key: options.get(key) for key in SHARED_OPTIONS}

    def check(self, model: nn.Module, n_models: int = 1) -> None:
        """Raise now what any measure would raise later, and say what the work on so many such models will cost."""
        head, layer, drop = self.options["head"], self.options.get("layer"), self.options.get("drop_mistakes", False)
        with suppress(UnsupportedModel):
            weights_of(model, self.shared["parameters"])
        if self.chosen == ["parameter_norm"]:
            return
        with suppress(UnsupportedModel):
            if "joint_bank" in self.chosen and "probe_inputs" in self.sets:
                sets = [self.child, *self.sets.values()]
                Question(sets, self.options["bank"], layer, head, drop).check(model, **self.shared)
        with suppress(UnsupportedModel), rehearsing(model, self.child, **self.shared) as run:
            with suppress(UnsupportedModel):
                if head is not None and "relative_flatness" in self.chosen:
                    next(read(run, [self.child.sample(2)], head))
            estimated = [name for name in self.chosen if name != "hessian_trace" or not is_chain(run)]
            forecast(run, n_models * sum(passes(name, **self.options) for name in estimated))
            if not run.probabilities:
                _ = run.objective

    def measure(self, model: nn.Module, progress: bool) -> Measures:
        found = Measures()
        found.notes = {}
        with bar(shown=progress, patient=True) as show:
            for place, (name, row) in enumerate((name, TABLE[name]) for name in self.chosen):
                ours = str(row.source).startswith("flatlib")  # another's function gets what the caller gave
                inputs, labels = (self.child, None) if ours else self.child.given
                tick = stage(show, name, place, len(self.chosen))
                try:
                    if row.together:
                        raise UnsupportedModel("it needs several models: use compare_models")
                    result = row(model, inputs, labels, progress=tick, **self.options)
                except UnsupportedModel as error:
                    found.notes[name] = str(error)
                    continue
                found |= row.cells(result)
                if reason := getattr(result, "reason", None):
                    found.notes[name] = reason
        return found

    def predict(self, model: nn.Module, mistakes: bool) -> list[int]:
        """Its class for each anchor and probe, or whether it gets each child input wrong. Empty if it has none."""
        found = []
        with suppress(UnsupportedModel):
            for rows in [self.child] if mistakes else self.sets.values():
                with running(model, rows, **self.shared) as run:
                    for batch in rows:
                        classes = run.ranking(batch).argmax(1).cpu()
                        found += (classes != run.classes(batch) if mistakes else classes).tolist()
            return found
        return []
