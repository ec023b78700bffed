# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # SAM and batch size on real networks
#
# On [the toy surface](toy.py), noise and SAM led to the flat well, and the flat well generalised better. Does that
# happen to real networks? It did once in the playground, with [SAM](#playground-sam) and with
# [larger steps](#playground-steps), but one run proves little.
#
# We trained the study's network with three batch sizes, four step sizes (or *learning rates*) and three SAM radii.
# Each combination has twenty seeds, on two resamples of each dataset. The trace
# [falls as the loss falls](#holds-up-partial), so every network stops at the same training loss, 0.05. Like the last
# chapter's, this table is **stored**, and we [retrain part of it](#sam-stored) below.

# %%
from itertools import combinations

import numpy as np
import pandas as pd
import torch

import flatlib
from flatlib import data, networks, page, plots, records, sweeps
from flatlib.pooled import Comparison, pool
from flatlib.stats import spearman

page.setup()

# %%
settings = ["batch_size", "learning_rate", "sam_radius"]
sweep = data.results("sam")
runs = records.networks("sam").eval("points = 100 * test_accuracy")

measures = [*plots.MEASURES, "agreement"]
cells = runs.groupby(["dataset", "resample", *settings])[[*measures, "points"]].mean()
print(f"{len(runs):,} of {len(sweep):,} networks are kept")


# %% tags=["hide-input"]
def clouds(x, y):
    """A mark for each combination of settings on resample 0."""
    names = {"points": "Test accuracy (%)"}
    panels = plots.pair(plots.label(x), names.get(y, plots.label(y)), xscale="log")
    for dataset, axes in panels.items():
        groups = cells.loc[dataset, 0].groupby("sam_radius")
        for (radius, rows), style in zip(groups, "o^s", strict=False):
            colour = {"o": plots.GREY, "^": plots.SKY, "s": plots.PINK}[style]
            axes.plot(rows[x], rows[y], style, c=colour, label=f"Radius {radius:g}")
        axes.set_xticks([5, 10, 20, 50] if dataset == "mnist" else [20, 50, 100])
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    panels["mnist"].legend(loc="lower left", handletextpad=0)
    return panels.values()


page.show(
    *clouds("hessian_trace", "points"),
    caption="Each mark is the mean of up to 20 networks with one combination of "
    "settings, on resample 0. Radius 0 is plain SGD. Flatter is to the left.",
    alt="Test accuracy falls as the Hessian trace rises, in both datasets.",
)

# %% [markdown]
# This is just the picture that the popular story predicts: the flatter the minimum, the better the network, at least
# until the very flattest. After the last chapter it is a surprise, since the trace could hardly rank seeds. Has
# flatness won after all?
#
# One piece of housekeeping first. Some networks never reach the loss, mostly at the highest rate. As planned before
# the run, we have left them out, along with any combination in which they are the majority. The others stop at the
# first epoch that takes them below that loss, so the faster settings overshoot it a little.
#
# (sam-story)=
# ## The toy's predictions mostly come true
#
# The cloud mixes three causes, so take them one at a time. We pair networks that differ in a single setting. They share
# their images, their other settings and their seed. We average the differences for each seed, and take the interval
# over seeds.

# %%
changes = {
    "Batch 250 → 64": ("batch_size", 250, 64),
    "Batch 250 → 16": ("batch_size", 250, 16),
    "Rate 0.05 → 0.1": ("learning_rate", 0.05, 0.1),
    "Rate 0.05 → 0.2": ("learning_rate", 0.05, 0.2),
    "Rate 0.05 → 0.4": ("learning_rate", 0.05, 0.4),
    "SGD → SAM 0.05": ("sam_radius", 0, 0.05),
    "SGD → SAM 0.2": ("sam_radius", 0, 0.2),
}


# %%
def pairs(dataset, change):
    """The networks before a change, and their partners after it."""
    setting, before, after = changes[change]
    known = runs[setting].unique().tolist()
    page.require({before, after} <= set(known), f"The table has {setting} {known}.")
    keys = ["resample", "seed", *(other for other in settings if other != setting)]
    rows = runs[runs.dataset == dataset].set_index([setting, *keys])
    return rows.loc[before].align(rows.loc[after], join="inner")


def fall_in_trace(dataset, change):
    before, after = pairs(dataset, change)
    fall = 100 * (1 - after.hessian_trace / before.hessian_trace)
    return pool(fall.groupby("seed").mean())


def gain_in_accuracy(dataset, change):
    before, after = pairs(dataset, change)
    return pool((after.points - before.points).groupby("seed").mean())


flatter = Comparison(changes, fall_in_trace)
better = Comparison(changes, gain_in_accuracy)

# %% tags=["hide-input"]
page.table(flatter.table(".0f"), "Flatter? The fall in the trace, in per cent.")
page.table(better.table(".1f"), "Better? The gain in points of test accuracy.")

# %% [markdown]
# Smaller batches, larger steps and SAM all flatten the minimum. On MNIST every one of these changes also raises
# accuracy. On Fashion-MNIST larger steps and SAM can help too, but batch size does not: the smallest batch more than
# halves the trace and gains nothing that we can detect. A flatter minimum is not always a better one.
#
# Do not read the rows as separate replications. They reuse the same networks, and the intervals leave out the luck of
# the training images. The highest rate on Fashion-MNIST rests on just ten surviving networks.
#
# (sam-measures)=
# ## Which measures follow a change of setting?
#
# A measure that *explains* generalisation should move with accuracy whenever we intervene. So take a pair of networks
# that differ in one setting, and ask whether the measure prefers the more accurate one. Score +1 if it does and −1 if
# it does not, and average. This is the *granulated Kendall coefficient* of {cite:t}`jiang2020`.
#
# We enter one more contestant, which never looks at a network. It reads the settings, and bets as the popular story
# would: on the larger step, the smaller batch or the larger radius. This contestant, like the next section, was added
# after we had seen the results.

# %%
judged = sweeps.oriented(runs)  # more is meant to be better
judged["Settings alone"] = (
    runs.learning_rate / runs.batch_size * (1 + runs.sam_radius)
)
entries = [*measures, "Settings alone"]

group = judged.query("dataset == 'mnist' and resample == 0 and seed == 0")
group = group.query("batch_size == 64 and sam_radius == 0")  # only the rate differs
votes = [
    np.sign((a.joint_bank - b.joint_bank) * (a.points - b.points))
    for a, b in combinations(group.itertuples(), 2)
]
print("The bank score's votes in one group:", *(f"{vote:+.0f}" for vote in votes))

# %% [markdown]
# `sweeps.granulated_kendall` gives the mean of those votes for every such group. We average over the three settings.
# For comparison we also let the seed be the one thing that differs.


# %%
def kendall(dataset, varied):
    fixed = [key for key in ["resample", "seed", *settings] if key != varied]
    table = judged[judged.dataset == dataset]
    return sweeps.granulated_kendall(table, entries, varied, fixed)


axes_of_change = [*settings, "seed"]
groups = {(d, v): kendall(d, v) for d in plots.DATASETS for v in axes_of_change}
by_seed = {
    d: sum(groups[d, v].groupby("seed").mean() for v in settings) / len(settings)
    for d in plots.DATASETS
}
across = Comparison(entries, lambda d, m: pool(by_seed[d][m]))
behind = Comparison(
    entries, lambda d, m: pool(by_seed[d].hessian_trace - by_seed[d][m])
)

# %% tags=["hide-input"]
means = pd.DataFrame({key: table.mean() for key, table in groups.items()})
page.table(
    across.table(),
    "When a setting changes: 1 is always right, 0 is a coin toss, −1 is always wrong.",
)
page.table(
    means.xs("seed", axis=1, level=1).rename(index=plots.label, columns=plots.label),
    "When only the seed changes.",
    "{:.2f}",
)

# %% [markdown]
# The tables are almost mirror images. When a setting changes the trace does well, and the margin and the norm point the
# wrong way. When the seed changes the margin and the norm do well, and the trace is close to a coin toss. The popular
# story and the paper are describing different experiments. The joint bank score is modestly right in both, and
# agreement is at least as good in both.
#
# But we cannot crown the trace. Relative flatness cannot be told from it, and nor can the contestant that never saw a
# network. Across settings, the trace ranks networks no better than the settings themselves do. That is no proof
# against flatness, for we might see the same if the settings worked *through* it. But we would also see it if flatness
# were a mere side effect.
#
# (sam-confound)=
# ## Flatter, or just larger?
#
# There is a deeper trouble. Something else changes whenever the minimum flattens.

# %% tags=["hide-input"]
page.show(
    *clouds("hessian_trace", "parameter_norm"),
    caption="The same marks as in the first figure, against the length of the weights.",
    alt="The parameter norm falls along a narrow curve as the Hessian trace rises.",
)

# %% [markdown]
# The marks lie close to one curve. In this grid, the flatter networks are the ones with the larger weights. When two
# things always move together they are *confounded*, and no correlation can say which one matters. A
# [partial correlation](#holds-up-partial) shows how little is left of flatness once the norm is known. In this table
# the norm is not negated.


# %%
def confounding(rows):
    flatness, norm, accuracy = -rows.hessian_trace, rows.parameter_norm, rows.points
    found = {
        "Flatness and accuracy": spearman(flatness, accuracy),
        "Norm and accuracy": spearman(norm, accuracy),
        "Flatness and norm": spearman(flatness, norm),
        "Flatness, given norm": sweeps.partial_correlation(flatness, accuracy, norm),
    }
    return pd.Series(found)


used = ["hessian_trace", "parameter_norm", "points"]
confound = cells.groupby(["dataset", "resample"])[used].apply(confounding)
confound = confound.loc[list(plots.DATASETS)]

# %% tags=["hide-input"]
page.table(
    confound.set_axis([f"{plots.label(d)}, resample {r}" for d, r in confound.index]),
    "Rank correlations across the combinations of settings.",
    "{:.2f}",
)

# %% [markdown]
# "Larger weights generalise better" fits these networks as well as "flatter minima generalise better", though across
# seeds it was the *smaller* weights that did better. Given the norm, flatness keeps little on MNIST and nothing on
# Fashion-MNIST. That does not show that flatness is idle: with two things so nearly alike, there is little left for
# either to explain. It shows that this experiment cannot credit it.
#
# (sam-slices)=
# ## Looking at the minima
#
# Is SAM's minimum really wider, or is that a trick of scale? Let us train two networks from the same seed, and look.

# %% tags=["parameters"]
seed = 0  # of the two networks that we train and slice
sam_radius = 0.2  # of the one that uses SAM
batch_size = 64
learning_rate = 0.1
n_directions = 5  # random directions in each slice
n_recomputed = 20  # networks retrained to check the stored table

# %% tags=["hide-input"]
page.require_count(0, 2**32, seed=seed)
page.require_count(4, 10_000, batch_size=batch_size)
page.require_count(1, 1000, n_directions=n_directions, n_recomputed=n_recomputed)
page.require(0 <= sam_radius <= 10, "sam_radius must lie from 0 to 10.")
page.require(0 < learning_rate <= 10, "learning_rate must be above 0, up to 10.")

# %%
split = data.split("mnist")
inputs, labels = torch.tensor(split.child_inputs), torch.tensor(split.child_labels)
rule = {"stop": 0.05, "check_every": 1, "max_epochs": 3000}
steps = {"batch_size": batch_size, "learning_rate": learning_rate}

trained = {}
for name, radius in {"SGD": 0, "SAM": sam_radius}.items():
    training = networks.Training(sam_radius=radius, **steps, **rule)
    (trained[name],) = networks.train_cohort(inputs, labels, [seed], training)
    page.require(not trained[name].diverged, f"{name} diverged: lower learning_rate.")

models = {name: each.model for name, each in trained.items()}
models["SAM, rescaled"] = flatlib.rescale(models["SAM"], beta=4)

# %% [markdown]
# A *slice* is the training loss along a straight line through the weights. A raw random direction has the same flaw as
# the trace: shrink a layer, and the same step disturbs it more. So {cite:t}`li2018` scale each unit's share of the
# direction to the length of that unit's own weights, which they call *filter normalisation*.
# `loss_landscape` can do either.


# %%
def mean_slice(model, distances, normalise):
    how = {"distances": distances, "normalise": normalise}
    each = [
        flatlib.loss_landscape(model, inputs, labels, seed=draw, **how).losses
        for draw in range(n_directions)
    ]
    return pd.Series(np.mean(each, axis=0), distances)


line = np.linspace(-1, 1, 41)
raw = pd.DataFrame({n: mean_slice(m, 0.04 * line, False) for n, m in models.items()})
fair = pd.DataFrame({n: mean_slice(m, 0.5 * line, True) for n, m in models.items()})

# %% tags=["hide-input"]
panels = []
for title, slices in {"Raw": raw, "Filter-normalised": fair}.items():
    axes = plots.panel(title, "Step along the direction", "Training loss")
    axes.set_prop_cycle(c=[plots.GREY, plots.PINK, plots.INK], ls=["-", "-", ":"])
    axes.plot(slices, label=list(slices))
    axes.legend(loc="upper center")
    panels.append(axes)
page.show(
    *panels,
    caption=f"The loss around each network, over {n_directions} random directions.",
    alt="Slices of the loss for SGD, SAM and a rescaled copy of the SAM network.",
)

# %% [markdown]
# The dotted line is a rescaled copy of the SAM network, and computes the same function. Along raw directions it looks
# sharper than its twin. With filter normalisation the twins coincide, and SAM's minimum is the wider. So for this one
# seed SAM does what it promises, and not only by making the weights larger.
#
# (sam-stored)=
# ## Checking the stored table
#
# We retrain three of its combinations now. Rounding can change single Fashion-MNIST networks, so we judge each cohort
# as a whole.

# %%
usual = sweep.query("resample == 0 and batch_size == 64 and learning_rate == 0.1")
drift = {}
for dataset, radius in [("mnist", 0), ("mnist", 0.2), ("fashion", 0.2)]:
    then = usual.query("dataset == @dataset and sam_radius == @radius")
    page.require(len(then), f"The table has no SAM radius {radius} to compare with.")
    again = flatlib.cached_cohort(dataset, n_recomputed, sam_radius=radius, **rule)
    name = f"{plots.label(dataset)}, radius {radius:g}"
    drift[name] = sweeps.drift(then, again.table, ["hessian_trace", "test_accuracy"])
drift = pd.DataFrame(drift)

# %% tags=["hide-input"]
page.table(
    drift.T.rename(columns=plots.label),
    "The retrained mean minus the stored one, in standard deviations of the cohort.",
    "{:.2f}",
)

# %% [markdown]
# Each mean moves by less than the spread between networks.
#
# ## Has flatness won?
#
# Not yet. Its advice is sound, but its explanation is unproved. Larger steps and SAM do give flatter minima, and often
# better networks. But the same changes give larger weights, and the settings alone predict the gain as well as the
# trace does. We have seen flatness travel with accuracy. We have not shown that it is the cause.
#
# These networks are also far smaller than those of {cite:t}`keskar2017` and {cite:t}`foret2021`. To see what happens at
# your scale, [measure your own model](own_model.py). To find a cause we must stop watching and interfere, which is the
# work of [the next chapter](counterexamples.py).
#
# ## Exercises
#
# (sam-rate)=
# **1.** The toy gave the credit to noise. A batch of 250 is the whole training set, so it has no noise at all. Can it
# end flatter than a noisy run? Look in `cells`.

# %% [markdown] tags=["solution"]
# Yes. On MNIST, the full batch at the highest rate is both flatter and more accurate than batch 64 at the lowest. At
# every batch size the trace falls as the rate rises, so a large step flattens the minimum by itself.

# %% tags=["solution"]
plain = cells.xs(0, level="sam_radius").loc["mnist", ["hessian_trace", "points"]]
plain = plain.groupby(["batch_size", "learning_rate"]).mean()
page.table(
    plain.reset_index()
    .rename(columns={"points": "Accuracy (%)"})
    .rename(columns=plots.label),
    "Plain SGD on MNIST, averaged over both resamples.",
)

# %% [markdown]
# **2.** An average can hide a place where a measure always fails, so {cite:t}`dziugaite2020` look at the worst case.
# For every two combinations that differ in one setting, take a network from each, and find how often a measure prefers
# the worse one. Is any measure always better than a coin?

# %% [markdown] tags=["solution"]
# No measure beats a coin everywhere. The authors discount pairs whose difference in accuracy could be test-set noise.
# Our simpler rule keeps pairs that differ by over a point, and comparisons with at least 40 such pairs. The worst of
# so many is partly bad luck.


# %% tags=["solution"]
def sign_error(first, second):
    gaps = {m: np.subtract.outer(first[m].values, second[m].values) for m in measures}
    truth = np.subtract.outer(first.points.values, second.points.values)
    clear = abs(truth) > 1
    wrong = {m: (1 - np.sign(gap * truth)[clear]) / 2 for m, gap in gaps.items()}
    return {m: wrong[m].mean() for m in measures} if clear.sum() >= 40 else {}


errors = []
for setting in settings:
    fixed = ["dataset", "resample", *(key for key in settings if key != setting)]
    for _, rows in judged.groupby(fixed):
        cohorts = [cohort for _, cohort in rows.groupby(setting)]
        errors += [sign_error(*two) for two in combinations(cohorts, 2)]
errors = pd.DataFrame(errors).agg(["mean", "max"]).T
page.table(
    errors.set_axis(["On average", "At worst"], axis=1).rename(plots.label),
    "The share of pairs that each measure gets wrong.",
    "{:.0%}",
)

# %% tags=["checks"]
trace, wrong_way = "hessian_trace", ["spectral_margin", "parameter_norm"]
lost = sweep[~sweep.fitted].learning_rate == sweep.learning_rate.max()
page.check("mostly at the highest rate", lost.mean() > 0.5)
page.check(
    "the flatter the minimum, the better the network", confound.iloc[:, 0] > 0.5
)
page.check(
    "Smaller batches, larger steps and SAM all flatten the minimum",
    [flatter.positive(change) for change in changes],
)
page.check(
    "On MNIST every one of these changes also raises accuracy",
    [better.positive(change)[0] for change in changes],
)
helping = [better.positive(c)[1] for c in ("Rate 0.05 → 0.2", "SGD → SAM 0.2")]
page.check("On Fashion-MNIST larger steps and SAM can help too", helping)
page.check(
    "more than halves the trace and gains nothing that we can detect",
    [flatter.of("Batch 250 → 16")[1] > 50, better.unclear("Batch 250 → 16")[1]],
)
survivors = runs.query("dataset == 'fashion' and learning_rate == 0.4")
page.check("rests on just ten surviving networks", len(survivors) == 10)
found = groups["mnist", "learning_rate"].joint_bank[0, 0, 64, 0]
page.check("gives the mean of those votes", np.isclose(np.mean(votes), found))
page.check(
    "the trace does well, and the margin and the norm point the wrong way",
    [across.positive(trace), *map(across.negative, wrong_way)],
)
seeds = means.xs("seed", axis=1, level=1)
page.check(
    "the margin and the norm do well, and the trace is close to a coin toss",
    [*(seeds.loc[wrong_way] > 0.2).to_numpy(), seeds.loc[trace].abs() < 0.05],
)

# %% tags=["checks"]
score, agreement = (
    np.r_[across.of(m), seeds.loc[m]] for m in ("joint_bank", "agreement")
)
page.check("The joint bank score is modestly right in both", abs(score - 0.2) < 0.1)
page.check("agreement is at least as good in both", agreement >= score)
page.check(
    "Relative flatness cannot be told from it, and nor can the contestant",
    behind.unclear("relative_flatness") & behind.unclear("Settings alone"),
)
page.check("The marks lie close to one curve", confound.iloc[:, 2] > 0.95)
page.check(
    "fits these networks as well as", confound.iloc[:, 1] > confound.iloc[:, 0] - 0.02
)
given = confound.iloc[:, -1]
page.check(
    "flatness keeps little on MNIST and nothing on Fashion-MNIST",
    [given["mnist"].between(0, 0.3), given["fashion"] <= 0],
)
page.check(
    "every network stops at the same training loss",
    [each.fitted for each in trained.values()],
)
rise, raw_rise = (s.iloc[[0, -1]].mean() - s.iloc[len(s) // 2] for s in (fair, raw))
looks = raw_rise["SAM, rescaled"] > 1.2 * raw_rise["SAM"]
page.check("it looks sharper than its twin", looks)
twins = np.allclose(fair["SAM"], fair["SAM, rescaled"], rtol=1e-3)
page.check("With filter normalisation the twins coincide", twins)
page.check("SAM's minimum is the wider", rise["SAM"] < 0.9 * rise["SGD"])
page.check(
    "Each mean moves by less than the spread between networks", drift.abs() < 1
)
fast, slow = plain.loc[250, 0.4], plain.loc[64, 0.05]
page.check("is both flatter and more accurate", (fast - slow) * [-1, 1] > 0)
falls = plain[trace].groupby("batch_size").diff().dropna() < 0
page.check("At every batch size the trace falls as the rate rises", falls)
page.check("No measure beats a coin everywhere", errors["max"] > 0.5)

# %% tags=["remove-cell"]
page.record(
    1e-6,  # from the stored table
    effects={"trace": flatter.to_dict(), "points": better.to_dict()},
    kendall={d: means[d].to_dict("index") for d in plots.DATASETS},
    across_settings=across.to_dict(),
    behind_trace=behind.to_dict(),
    confounding={d: confound.loc[d].to_dict("list") for d in plots.DATASETS},
    sign_error=errors.to_dict("index"),
    full_batch={"fast": fast.to_dict(), "slow": slow.to_dict()},
    networks={"trained": len(sweep), "kept": len(runs)},
    unresolved=sweep.unresolved.sum(),
)
page.record(0.02, normalised_rise=rise.to_dict())
page.record(0.15, drift_mnist=drift.filter(regex="^MNIST").to_dict())
fashion = drift.filter(regex="^Fashion").T
page.record(0.9, drift_fashion_trace=fashion.hessian_trace.to_dict())
page.record(0.8, drift_fashion_accuracy=fashion.test_accuracy.to_dict())
