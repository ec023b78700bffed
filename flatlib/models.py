"""The joint bank score and every other measure, straight from one PyTorch classifier or from several."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from html import escape
from itertools import count
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import nn

from .bank import Bank, BankScore
from .bank.scoring import with_warning
from .catalogue import TABLE, choose
from .checks import Ints, Progress, Tick
from .freedom import check_problem, find_cure, read_problem
from .measures.batches import Inputs, Rows, as_rows
from .measures.costs import FEWEST, as_budget, forecast, passes
from .measures.head import read
from .measures.loans import weights_of
from .measures.mlp import is_chain
from .measures.outputs import UnsupportedModel
from .measures.running import Options, rehearsing, running
from .progress import bar as progress_bar

BAR_DELAY = 3.0  # seconds that a run may take before it shows a progress bar


class MeasureOptions(Options, total=False):
    """The keywords that :func:`measure_model` hands to the measures that take them."""

    layer: str | None
    drop_mistakes: ArrayLike
    products: int
    steps: int
    draws: int
    seed: int


def _usual(together: bool) -> list[str]:
    return [name for name, row in TABLE.items() if not row.settings and (together or not row.together)]


MEASURES = {name: tuple(TABLE[name].columns) for name in _usual(False)}  # each with the further columns that it brings


def score_model(
    model: nn.Module,
    child_inputs: Inputs,
    child_labels: ArrayLike | None = None,
    anchor_inputs: Inputs | None = None,
    probe_inputs: Inputs | None = None,
    *,
    head: str | nn.Module | None = None,
    layer: str | None = None,
    drop_mistakes: ArrayLike = False,
    bank: Bank | None = None,
    batch_size: int | None = None,
    progress: Progress | bool = True,
    **options: Unpack[Options],
) -> BankScore:
    r"""The joint bank score :math:`J_H` of a classifier (Bennett 2026).

    It is :func:`score_bank` on the features that :func:`head_features` reads. The base is the child inputs with their
    labels, then the anchors with the model's own predictions. A problem above the size limit of :func:`score_bank` is
    refused before the features are computed. A score of 0 or 1 comes with a warning that gives arguments which cure it,
    and which have been tried on this model.

    Parameters
    ----------
    model, head, layer
        As for :func:`head_features`. With ``layer="logits"`` the score depends on the model's function alone, and does
        not saturate as the model gets wider. It is the paper's score only if there are fewer features than classes.
    child_inputs, child_labels, batch_size, dtype
        The labelled inputs that the model was trained on, or a sample of them, as for :func:`hessian_trace`. Features
        are read again in float64 if float32's rounding could hide a direction or a margin.
    anchor_inputs, probe_inputs
        Two further sets of inputs, in any of the same forms. Their labels are not read. The anchors may be left out.
    drop_mistakes
        Whether to leave out the child inputs that the model gets wrong, so that its own head meets the base. It may
        also be True or False for each child input.
    bank
        By default ``sample_bank(len(probe_inputs), n_classes)``, which is the same for every model.
    progress
        True shows a bar once the run has taken three seconds, and False shows none. A function is passed on to
        :func:`score_bank`.

    Examples
    --------
    With class 0 at -1 and class 1 at 1, a head can put 0 in either class, but 2 only in class 1.

    >>> bank = Bank(probes=[[0], [0], [1], [1]], labels=[[0], [1], [0], [1]], orders=[1], n_classes=2)
    >>> score_model(nn.Linear(1, 2), [[-1.0], [1.0]], [0, 1], None, [[0.0], [2.0]], bank=bank).score
    0.75
    """
    if probe_inputs is None:
        raise UnsupportedModel("it needs probe_inputs")
    child = as_rows(child_inputs, child_labels, batch_size, "child_inputs")
    sets = [child, *_unlabelled(anchor_inputs, probe_inputs, batch_size).values()]
    with _stages(len(sets) + 1, progress is True) as stage:
        reading = partial(read_problem, model, sets, head, layer, bank, drop_mistakes, stage)
        problem = reading(**options)
        if options.get("dtype") == torch.float32 and problem.blurred:
            problem = reading(**options | {"dtype": None})
        score, cause = problem.judge(progress if callable(progress) else stage("bank"))
        return with_warning(score, cause and find_cure(problem, score.lower))


def _unlabelled(anchors: Inputs | None, probes: Inputs | None, batch_size: int | None) -> dict[str, Rows]:
    """The sets that are given."""
    empty = isinstance(anchors, torch.Tensor | np.ndarray | list | tuple) and not len(anchors)
    given = {"anchor_inputs": None if empty else anchors, "probe_inputs": probes}
    return {name: as_rows(x, None, batch_size, name) for name, x in given.items() if x is not None}


@contextmanager
def _stages(total: int, shown: bool) -> Iterator[Callable[[str], Tick]]:
    """One bar over several stages. Each call of what it yields starts a stage and returns that stage's callback."""
    started = count()
    with progress_bar("", total, shown=shown, delay=BAR_DELAY) as bar:

        def stage(name: str) -> Tick:
            before = next(started)
            bar.set_description(name, refresh=False)
            bar.update(before - bar.n)
            return lambda done, of: bar.update(before + min(done / of, 0.999) - bar.n)

        yield stage


class Measures(dict[str, float]):
    """One model's measures by name. ``notes`` says why any is missing, and when the bank score is saturated."""

    notes: dict[str, str]

    def __repr__(self) -> str:
        values = [f"{name:<20} {value:.4g}" for name, value in self.items()]
        return "\n".join(values + [f"{name}: {note}" for name, note in self.notes.items()])


class Comparison(pd.DataFrame):
    """A DataFrame that a notebook shows with its ``notes`` in full beneath it, and with no name read as mathematics."""

    @property
    def _constructor(self) -> type["Comparison"]:
        return Comparison

    def _repr_html_(self) -> str:
        concerned: dict[str, list[str]] = {}
        for name, notes in self.get("notes", {}).items():
            if isinstance(notes, str):
                for note in notes.splitlines():
                    concerned.setdefault(note, []).append(str(name))
        table = self.drop(columns="notes", errors="ignore")
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><div style="overflow-x:auto" tabindex="0">'
            + table.to_html(float_format="{:.4g}".format, na_rep="–", border=0, max_rows=pd.options.display.max_rows)
            + "</div>"
            + "".join(f"<p><b>{escape(', '.join(names))}</b>. {escape(note)}</p>" for note, names in concerned.items())
            + "</div>"
        )


def measure_model(
    model: nn.Module,
    child_inputs: Inputs,
    child_labels: ArrayLike | None = None,
    anchor_inputs: Inputs | None = None,
    probe_inputs: Inputs | None = None,
    *,
    measures: Sequence[str] | None = None,
    head: str | nn.Module | None = None,
    bank: Bank | None = None,
    batch_size: int | None = None,
    progress: bool = True,
    **options: Unpack[MeasureOptions],
) -> Measures:
    """Every measure that applies to a model, none negated.

    Parameters
    ----------
    model, child_inputs, child_labels, anchor_inputs, probe_inputs, head, bank, batch_size
        As for :func:`score_model`. Only the joint bank score needs anchors and probes.
    measures
        Which rows of ``flatlib.catalogue.TABLE`` to compute. By default ``train_loss``, ``joint_bank``,
        ``hessian_trace``, ``relative_flatness``, ``spectral_margin``, ``parameter_norm``, ``top_eigenvalue``,
        ``sam_sharpness``, ``adaptive_sharpness`` and ``pac_bayes_sharpness``.
    progress
        Whether to show a bar once the run has taken three seconds.
    loss, parameters, dtype, layer, drop_mistakes, products, steps, draws, seed
        Each goes to the measures that take it. ``products`` is the trace's budget, ``steps`` that of SAM's and adaptive
        sharpness, and ``draws`` that of PAC-Bayes sharpness.

    Returns
    -------
    Measures
        Numbers under those names, which are the study's. The score brings ``joint_bank_upper`` and ``feature_rank``.
        ``hessian_trace_error`` and ``pac_bayes_error`` are standard errors. A measure that does not apply is left out,
        and the result's ``notes`` attribute, a dict, says why.

    Raises
    ------
    ValueError
        For a bad argument, before any measure is computed.

    Examples
    --------
    >>> model = nn.Linear(2, 2, bias=False)
    >>> model.weight.data = torch.tensor([[3.0, 0.0], [0.0, 4.0]])
    >>> measure_model(model, torch.eye(2), [0, 1], measures=["spectral_margin", "parameter_norm", "joint_bank"])
    spectral_margin      0.775
    parameter_norm       5
    joint_bank: it needs probe_inputs
    """
    chosen = _chosen(measures, options, together=False)
    child = as_rows(child_inputs, child_labels, batch_size, "child_inputs")
    sets = _unlabelled(anchor_inputs, probe_inputs, batch_size)
    _check_arguments(model, child, sets, chosen, head, bank, options)
    given = {"head": head, "bank": bank, "batch_size": batch_size, **sets, **options}
    return _measure(model, child, chosen, progress, given)


def _measure(
    model: nn.Module, child: Rows, chosen: list[str], progress: bool, options: Mapping[str, object]
) -> Measures:
    found = Measures()
    found.notes = {}
    with _stages(len(chosen), progress) as stage:
        for name in chosen:
            try:
                if TABLE[name].together:
                    raise UnsupportedModel("it needs several models: use compare_models")
                ours = str(TABLE[name].source).startswith("flatlib")  # another's function gets what the caller gave
                inputs, labels = (child, None) if ours else child.given
                result = TABLE[name](model, inputs, labels, progress=stage(name), **options)
            except UnsupportedModel as error:
                found.notes[name] = str(error)
                continue
            found |= TABLE[name].cells(result)
            if reason := getattr(result, "reason", None):
                found.notes[name] = reason
    return found


def _chosen(measures: Sequence[str] | None, options: MeasureOptions, together: bool) -> list[str]:
    known = list(MeasureOptions.__annotations__)
    if unknown := [key for key in options if key not in known]:
        raise TypeError(f"unknown option {unknown[0]!r}: the measures take {', '.join(known)}")
    for key in FEWEST.keys() & options.keys():
        as_budget(options.get(key), key)
    chosen = _usual(together) if measures is None else choose(measures)
    if not chosen:
        raise ValueError("measures must name at least one measure")
    return chosen


def _check_arguments(
    model: nn.Module,
    child: Rows,
    sets: dict[str, Rows],
    chosen: list[str],
    head: str | nn.Module | None,
    bank: Bank | None,
    options: MeasureOptions,
    n_models: int = 1,
) -> None:
    """Raise now what any measure would raise later, and say what the work on so many such models will cost."""
    shared = _shared(options)
    with suppress(UnsupportedModel):
        weights_of(model, shared["parameters"])
    if chosen == ["parameter_norm"]:
        return
    if "joint_bank" in chosen and "probe_inputs" in sets:
        with suppress(UnsupportedModel):
            layer, drop = options.get("layer"), options.get("drop_mistakes", False)
            check_problem(model, [child, *sets.values()], head, layer, bank, drop, **shared)
    with suppress(UnsupportedModel), rehearsing(model, child, **shared) as run:
        with suppress(UnsupportedModel):
            if head is not None and "relative_flatness" in chosen:
                next(read(run, [child.sample(2)], head))
        estimated = [name for name in chosen if name != "hessian_trace" or not is_chain(run)]
        forecast(run, n_models * sum(passes(name, **options) for name in estimated))
        if not run.probabilities:
            _ = run.objective


def _shared(options: Options) -> Options:
    return {"loss": options.get("loss"), "parameters": options.get("parameters"), "dtype": options.get("dtype")}


def compare_models(
    models: Iterable[nn.Module] | Mapping[Any, nn.Module],
    child_inputs: Inputs,
    child_labels: ArrayLike | None = None,
    anchor_inputs: Inputs | None = None,
    probe_inputs: Inputs | None = None,
    *,
    measures: Sequence[str] | None = None,
    head: str | None = None,
    bank: Bank | None = None,
    batch_size: int | None = None,
    progress: bool = True,
    **options: Unpack[MeasureOptions],
) -> pd.DataFrame:
    """A table of :func:`measure_model`, with a row for each model. Add a column of outcomes for :func:`report_table`.

    It has one more measure. A model's ``agreement`` is how often the other models share its predictions on the anchors
    and probes (after Jiang et al. 2022).

    Parameters
    ----------
    models
        A list of models, or a dict whose keys name the rows. The other parameters are those of :func:`measure_model`,
        except that ``drop_mistakes=True`` leaves out every child input that any model gets wrong, so that all face the
        same ones.

    Returns
    -------
    pandas.DataFrame
        A measure that does not apply to a model, as when it has diverged, is NaN, and the ``notes`` column says why.

    Examples
    --------
    >>> models = {"ones": nn.Linear(2, 2, bias=False), "threes": nn.Linear(2, 2, bias=False)}
    >>> _ = nn.init.ones_(models["ones"].weight), nn.init.constant_(models["threes"].weight, 3)
    >>> compare_models(models, torch.eye(2), [0, 1], measures=["parameter_norm"])["parameter_norm"].to_dict()
    {'ones': 2.0, 'threes': 6.0}
    """
    if not isinstance(models, Iterable) or isinstance(models, nn.Sequential):
        raise ValueError("models must be a list or dict of models; for a single one, use measure_model")
    named: dict[Hashable, nn.Module] = dict(
        models.items() if isinstance(models, Mapping | nn.ModuleDict) else enumerate(models)
    )
    if not named or not all(isinstance(model, nn.Module) for model in named.values()):
        raise ValueError("models must hold at least one torch.nn.Module, and nothing else")
    chosen = _chosen(measures, options, together=True)
    sets = _unlabelled(anchor_inputs, probe_inputs, batch_size)
    child = as_rows(child_inputs, child_labels, batch_size, "child_inputs")
    for name, model in named.items():
        with _naming(name):
            _check_arguments(model, child, sets, chosen, head, bank, options, len(named))
    if options.get("drop_mistakes") is True and "joint_bank" in chosen:
        wrong = _predictions(named, [child], _shared(options), mistakes=True)
        options["drop_mistakes"] = (wrong == 1).any(0) if (wrong >= 0).any() else True
        child.shuffled = False  # the mask follows the order in which the rows are read
    given = {"head": head, "bank": bank, "batch_size": batch_size, **sets, **options}
    rows = []
    with _stages(len(named), progress) as stage:
        for name, model in named.items():
            stage(f"model {name!r}")
            with _naming(name):
                rows.append(_measure(model, child, chosen, progress, given))
    for column in (name for name in chosen if TABLE[name].together):
        values = TABLE[column].function(_predictions(named, list(sets.values()), _shared(options)))
        for found, value in zip(rows, values, strict=True):
            found[column] = value
            if np.isfinite(value):
                del found.notes[column]
            else:
                found.notes[column] = "it needs probe_inputs, and two models that can classify them"
    cells = [{**row, "notes": "\n".join(f"{key}: {note}" for key, note in row.notes.items())} for row in rows]
    columns = [column for name in chosen for column in (name, *TABLE[name].columns)]
    return Comparison(cells, pd.Index(list(named), name="model", tupleize_cols=False), [*columns, "notes"])


@contextmanager
def _naming(name: Hashable) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"models[{name!r}]: {error}") from error


def _predictions(
    models: Mapping[Hashable, nn.Module], sets: list[Rows], options: Options, mistakes: bool = False
) -> Ints:
    """Each model's class for each input, or whether that is wrong. A model that cannot classify gets a row of -1."""
    found = {}
    for name, model in models.items():
        with _naming(name), suppress(UnsupportedModel):
            row = []
            for rows in sets:
                with running(model, rows, **options) as run:
                    for batch in rows:
                        classes = run.logits(batch).argmax(1).cpu()
                        row += (classes != run.classes(batch) if mistakes else classes).tolist()
            found[name] = row
    missing = [-1] * max([1, *map(len, found.values())])
    return np.array([found.get(name) or missing for name in models], dtype=np.int64)
