# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Cohort training
#
# Train one small network on the same images again and again, changing only the random seed. Stop each run when it
# gets every training image right. **Are the results equally good?**
#
# It is the network of [the playground](#playground-ordinary), where you can try a few seeds by hand. A group of
# networks that differ only in their seed is a *cohort*. The cells below train three cohorts, which takes about two
# minutes the first time. After that they are read from a cache.

# %%
import hashlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import flatlib
from flatlib import data, networks, page, plots
from flatlib.plots import COHORTS, DATASETS, NAMES

page.setup()

# %% tags=["parameters"]
n_networks = 100  # in each cohort

# The one network that we train step by step. The cohorts keep the paper's settings.
seed = 0
dataset = "mnist"  # or "fashion", or "random"
n_features = 8  # the width of its last hidden layer
learning_rate = 0.1
batch_size = 64

# %% tags=["hide-input"]
for name, value, least, most in [
    ("n_networks", n_networks, 2, 5000),
    ("seed", seed, 0, 2**64 - 1),
    ("n_features", n_features, 1, 1024),
    ("batch_size", batch_size, 1, 10_000),
]:
    allowed = isinstance(value, int) and least <= value <= most
    page.require(allowed, f"{name} must be a whole number from {least} to {most:,}.")
page.require(dataset in COHORTS, f"dataset must be one of {list(COHORTS)}.")
page.require(0 < learning_rate <= 10, "learning_rate must be above 0 and at most 10.")

# %%
cohorts = {name: flatlib.cached_cohort(name, n_networks) for name in COHORTS}
tables = {name: cohort.table for name, cohort in cohorts.items()}

# %% tags=["hide-input"]
panels = plots.pair("Test accuracy (%)", size=(3.6, 2.4), yticks=[])
panels["fashion"].sharex(panels["mnist"])
for name, axes in panels.items():
    table = tables[name].sort_values("fitted", ascending=False)
    column = np.round(200 * table.test_accuracy) / 2
    height = column.groupby(column).cumcount() + 1
    fill = np.where(table.fitted, plots.BLUE, plots.PAPER)
    axes.scatter(column, height, s=24, edgecolors=plots.BLUE, facecolors=fill)
    axes.spines["left"].set_visible(False)
page.show(
    *panels.values(),
    caption=f"A dot for each of {n_networks} networks, stacked to the nearest half point. MNIST has handwritten "
    "digits, and Fashion-MNIST has clothes. An open dot is a network that never got every training image right.",
    alt="Two piles of dots show test accuracies that spread over several percentage points on each dataset.",
)

# %% [markdown]
# The piles are wide. Among the networks with no training error, the best beats the worst by about eight points on
# digits, and by about five on clothes. Counting training errors cannot tell these networks apart. That makes them a
# fair test for any measure that claims to explain generalisation: can it pick out the good ones, without seeing the
# test images? This chapter sets that test up, as {cite:t}`bennett2026flat` does.
#
# (cohort-split)=
# ## Three small sets of images
#
# MNIST {cite:p}`lecun1998` and Fashion-MNIST {cite:p}`xiao2017` each have ten classes of grey images, 28 pixels
# square. Each comes with 60,000 images for training and 10,000 for testing. We shuffle the training images once, and
# take three small sets from the top of the pile.
#
# - The 250 *child inputs* come with their labels. They are all that a network learns from.
# - The 32 *anchors* come without labels. Each network will label them with its own predictions.
# - The 128 *probes* also come without labels. We will make labels up for them, and ask whether
#   [a new head could fit those too](#feasibility-joint).

# %%
split = data.split(dataset)
inputs = torch.tensor(split.child_inputs).double()
labels = torch.tensor(split.child_labels)
sizes = [len(split.child_inputs), len(split.anchor_inputs), len(split.probe_inputs)]
print("Child inputs, anchors and probes:", sizes)

# %% tags=["hide-input"]
panels = []
for name in DATASETS:
    parts = data.split(name)
    sets = parts.child_inputs, parts.anchor_inputs, parts.probe_inputs
    pixels = np.vstack([images[:5] for images in sets])
    classes = [data.CLASS_NAMES[name][label] for label in parts.child_labels[:5]]
    captions = classes + ["anchor"] * 5 + ["probe"] * 5
    panels.append(plots.images(pixels, captions, COHORTS[name]))
page.show(
    *panels,
    caption="The first five child inputs with their labels, then the first five anchors and probes.",
    alt="Three rows of handwritten digits and three of clothing. Only the first row of each has class labels.",
)

# %% [markdown]
# The three sets hold the same kind of image, and only their roles differ. The true labels of anchors and probes are
# not in `split` at all, so nothing that we compute from it can use them.
#
# Each dataset gives us one cohort, and the third is a control. It sees the MNIST images with every label replaced by a
# random one, for training and for testing alike. A network can memorise such labels {cite:p}`zhang2017`, but there is
# nothing in them to generalise.
#
# (cohort-by-hand)=
# ## One network, step by step
#
# The paper's network takes 784 pixels to 64 hidden units, then to 8, then to 10 class scores. Those 8 numbers are
# the *features*, and the last layer is the *head*. The narrow layer matters to us. By
# [Cover's count](#feasibility-cover), a head on very many features could give the probes almost any labels.

# %%
torch.manual_seed(seed)
body = [nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, n_features), nn.ReLU()]
model = nn.Sequential(*body, nn.Linear(n_features, 10)).double()

# %% [markdown]
# Training is plain stochastic gradient descent on the cross-entropy. An *epoch* is one pass through the child inputs
# in a fresh random order. After every tenth epoch we stop if there is no training error, and we give up at 500. These
# settings come from the paper's first version {cite:p}`bennett2026first`.

# %%
check_every, max_epochs = 10, 500
page.require(1 <= check_every <= max_epochs, "check_every must be 1 to max_epochs.")

optimiser = torch.optim.SGD(model.parameters(), lr=learning_rate)
losses, errors = {}, {}
for epoch in range(1, max_epochs + 1):
    for batch in torch.randperm(len(inputs)).split(batch_size):
        optimiser.zero_grad()
        cross_entropy(model(inputs[batch]), labels[batch]).backward()
        optimiser.step()
    scores = model(inputs).detach()
    losses[epoch] = cross_entropy(scores, labels).item()
    errors[epoch] = (scores.argmax(1) != labels).sum().item()
    page.require(losses[epoch] < 1e9, "Training blew up: lower learning_rate.")
    if epoch % check_every == 0 and errors[epoch] == 0:
        break
print(f"Epoch {epoch}: {errors[epoch]} errors, loss {losses[epoch]:.3f}")

# %% tags=["hide-input"]
panels = []
for title, history in {"Loss": losses, "Training errors": errors}.items():
    axes, curve = plots.panel(title, "Epoch", size=(3.6, 2.3)), pd.Series(history)
    axes.plot(curve, color=plots.INK, linewidth=1.3)
    axes.plot(curve[curve.index % check_every == 0], "o", color=plots.BLUE)
    panels.append(axes)
page.show(
    *panels,
    caption=f"{COHORTS[dataset]}, seed {seed}. Dots mark the checks of the stopping rule.",
    alt="The loss and the number of training errors, epoch by epoch.",
)

# %% [markdown]
# The loss starts near $\ln 10 = 2.3$, the price of guessing among ten classes. The errors fall in fits and starts
# until the last one is gone. The rule counts errors and ignores the loss, so seeds will stop at different losses.
#
# Running this loop 300 times would be slow, since each step is too small to keep a processor busy. `train_cohort`
# stacks many networks and steps them together. It should be the same computation, so we compare every weight.

# %%
widths = [layer.out_features for layer in model[:-1:2]]
training = networks.Training(
    widths, learning_rate, batch_size, check_every=check_every, max_epochs=max_epochs
)
(twin,) = networks.train_cohort(inputs, labels, [seed], training, dtype=torch.float64)


def all_weights(network):
    return torch.cat([part.detach().flatten() for part in network.parameters()])


difference = (all_weights(model) - all_weights(twin.model)).abs().max().item()
print(f"Epoch {twin.epochs}: the weights differ by at most {difference:.0e}")

# %% [markdown]
# The two stop at the same epoch, with the same weights up to rounding. We used double precision to make that
# comparison sharp. The cohorts use single precision, as is usual, and there rounding can send a run down a different
# route. On another processor, expect many single networks to change on Fashion-MNIST and under random labels, and the
# overall picture to stay.
#
# (cohort-spread)=
# ## Then a hundred
#
# `cached_cohort`, at the top of this page, ran that training once for each seed. A network *fits* if it stops with no
# training error. One that never fits stays in its cohort, flagged. That is our choice: dropping it would be a quiet
# form of selection.

# %%
everyone = pd.concat(tables, names=["Cohort", "row"])
by_cohort = everyone.groupby("Cohort", sort=False)
summary = {
    "Networks that fit": by_cohort.fitted.sum(),
    "Fewest epochs": by_cohort.epochs.min(),
    "Median epochs": by_cohort.epochs.median().map("{:g}".format),
    "Median final loss": by_cohort.train_loss.median().round(3),
    "Mean test accuracy": by_cohort.test_accuracy.mean().map("{:.2%}".format),
    "Its standard deviation": by_cohort.test_accuracy.std().map("{:.2%}".format),
}
summary = pd.DataFrame(summary, dtype=object).rename(COHORTS).T
page.table(summary.astype(str), f"The three cohorts, each of {n_networks} networks.")

# %% [markdown]
# In every cohort, nine networks in ten or more fit. Those with true labels have only 250 to learn from, and get about
# three test images in four right. The random-label networks memorise their images too, and then do no better than
# guessing.
#
# (cohort-features)=
# ## The features, dead ones included
#
# Each network invents its own eight features. A feature is the output of a ReLU, so it is zero whenever its unit's
# input is negative. If that happens on every image, no gradient flows through the unit. We call a feature *dead* when
# it is zero on all 410 child inputs, anchors and probes. Here are the two extremes of the MNIST cohort.

# %%
cohort, mnist, digits = cohorts["mnist"], tables["mnist"], cohorts["mnist"].split
images = np.vstack([digits.child_inputs, digits.anchor_inputs, digits.probe_inputs])
extremes = mnist.dead_features.idxmin(), mnist.dead_features.idxmax()
features = {k: flatlib.head_features(cohort.model(k), images) for k in extremes}
dead = {k: ~values.any(axis=0) for k, values in features.items()}

# %% tags=["hide-input"]
order, counts = np.argsort(digits.child_labels), np.bincount(digits.child_labels)
panels = []
for k, values in features.items():
    title = f"Seed {k}: {dead[k].sum()} dead"
    axes = plots.panel(title, "Child inputs, by digit", "Feature", size=(3.6, 2.6))
    shades = values[order] / np.maximum(values[order].max(axis=0), 1e-12)
    axes.imshow(shades.T, aspect="auto", cmap="magma", interpolation="none")
    axes.set_xticks(counts.cumsum() - counts / 2, range(10))
    axes.set_yticks(range(8), np.where(dead[k], "dead", list("12345678")))
    panels.append(axes)
page.show(
    *panels,
    caption="The MNIST networks with the fewest and the most dead features. Each row runs from black at zero to yellow "
    "at its own largest value.",
    alt="Heat maps of eight features over 250 images. Live features form bright blocks, and dead ones are black rows.",
)

# %% [markdown]
# Read down a column to see all that the head knows about one image. Images of one digit share a pattern, which is what
# lets a linear head separate them. A dead row tells the head nothing, so that network works in fewer dimensions than
# its architecture suggests. A row can also look black and still be live, since it takes only one image to light it.
#
# The number of independent directions in which a network's features vary is its *feature rank*.

# %%
ranks = by_cohort.feature_rank.value_counts().unstack(fill_value=0).rename(COHORTS)
ranks = ranks.add_prefix("Rank ").rename_axis(index=None, columns=None)
page.table(ranks, "How many networks have each rank.")

# %% [markdown]
# About half of the MNIST networks have lost a dimension, and few of the random-label networks have. Keep this in mind.
# Fewer dimensions leave fewer labellings feasible, so a measure of freedom may partly be counting live features. We
# [test that later](#holds-up-partial).
#
# (cohort-comparators)=
# ## The four comparators
#
# The paper sets its measure of freedom against four established ones, the *comparators*. We met them [under
# rescaling](#rescaling-invariance), and now compute them for our network, from its weights and the child inputs. The
# paper names them, and the exact forms here are ours.
#
# The **Hessian trace** adds up the curvature of the loss along every weight. The **parameter norm** is the length of
# the vector of all weights and biases {cite:p}`neyshabur2017`. For both, smaller is meant to be better.

# %%
model.requires_grad_(False)
trace = flatlib.hessian_trace(model, inputs, labels)
norm = all_weights(model).norm()

# %% [markdown]
# The **spectral margin** asks by how much the right class wins {cite:p}`bartlett2017`, so here larger is meant to be
# better. Larger weights would inflate that lead. So we divide it by the product of the layers' *spectral norms*, the
# most that each weight matrix can stretch a vector. There is one lead for each child input. We worked from an excerpt
# of the paper, which does not say how to summarise them. We take the 10th percentile, the lead that nine inputs in ten
# exceed.

# %%
scores, own = model(inputs), labels[:, None]
right_class = scores.gather(1, own)[:, 0]
best_other = scores.scatter(1, own, -torch.inf).amax(1)
stretch = np.prod([np.linalg.norm(layer.weight.numpy(), 2) for layer in model[::2]])
margin = (right_class - best_other).quantile(0.1) / stretch

# %% [markdown]
# **Relative flatness** is curvature repaired to survive rescaling {cite:p}`petzka2021`. It looks only at the head.
# First scale each live feature to unit standard deviation, and scale the head's weights to compensate. Let
# $\varphi(x)$ be an image's features, $p_c$ the probability that the network gives class $c$, and $W_c$ the head's row
# for that class. The measure is the mean over child inputs of
#
# $$ \lVert \varphi(x) \rVert^2 \sum_c p_c \, \lVert W_c - \bar W \rVert^2, \qquad \bar W = \sum_c p_c W_c . $$
#
# The sum is large when the network hesitates between classes whose rows differ. Despite the name, a larger value means
# a sharper minimum, so smaller is meant to be better.

# %%
phi, p = model[:-1](inputs), scores.softmax(1)
spread = phi.std(0, correction=0)
live = spread > 0
phi, W = phi[:, live] / spread[live], model[-1].weight[:, live] * spread[live]
mean_row = (p @ W)[:, None]
hesitation = (p * (W - mean_row).square().sum(2)).sum(1)
flatness = (phi.square().sum(1) * hesitation).mean()

# %% [markdown]
# `flatlib` has a function for each, and it has already measured every network in the cohorts.


# %%
def comparators(network):
    return {
        "hessian_trace": flatlib.hessian_trace(network, inputs, labels),
        "relative_flatness": flatlib.relative_flatness(network, inputs, labels),
        "spectral_margin": flatlib.spectral_margin(network, inputs, labels),
        "parameter_norm": flatlib.parameter_norm(network),
    }


measured = pd.DataFrame({"flatlib": comparators(model)})
measured["Ours"] = [float(value) for value in (trace, flatness, margin, norm)]
measured["Least"] = tables[dataset][measured.index].min()
measured["Most"] = tables[dataset][measured.index].max()
caption = f"Our network, then the least and most in its cohort ({COHORTS[dataset]})."
page.table(measured.rename(NAMES), caption)

# %% [markdown]
# The three that we wrote out agree with the library's, and the trace came from the library in both columns. All four
# vary from seed to seed, so each offers a ranking of the cohort. Whether any ranking follows test accuracy is a
# question for [the statistics](stats.py). One thing can be seen without test data, though.

# %% tags=["hide-input"]
panels = plots.pair("Final loss", "Hessian trace", xscale="log", yscale="log")
trace_and_loss = {}
for name, axes in panels.items():
    table = tables[name][["train_loss", "hessian_trace"]]
    trace_and_loss[name] = np.log(table).corr().iloc[0, 1]
    axes.plot(*table.T.values, "o", color=plots.COLOURS["hessian_trace"], alpha=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_major_locator().set_params(subs=(1, 2, 5))
        axis.set(major_formatter="{x:g}", minor_formatter="")
page.show(
    *panels.values(),
    caption="A dot for each network, on logarithmic scales. On these scales the correlations are "
    f"{page.number(trace_and_loss['mnist'])} and {page.number(trace_and_loss['fashion'])}, where 1 is a rising line.",
    alt="In both cohorts the Hessian trace rises with the final training loss.",
)

# %% [markdown]
# The trace rises with the final loss on both datasets. There is a reason. Cross-entropy flattens as a network
# grows sure of the right answers, so the curvature falls along with the loss. Under this stopping rule, a flat network
# is largely one that stopped at a low loss.
#
# (cohort-seal)=
# ## The seal
#
# Anyone who sees the test accuracies can adjust a measure until it predicts them, even without meaning to. The paper
# guards against this by fixing its measurements first, and `flatlib` keeps the same order for every cohort.
#
# 1. Train every network, and write every measure to `training.csv`.
# 2. Select the network that the paper's own measure, built in the next chapter, ranks first.
# 3. Record that choice with a *hash* of each file, a short fingerprint that any edit would change. This record is
#    the *seal*.
# 4. Only then read the test images. `flatlib` will not test a cohort's weights unless they are under a seal.
#
# The accuracies at the top of this page came from step 4. We can take a fingerprint ourselves, and look for
# accuracies among the sealed columns.

# %%
sealed = (cohort.folder / "training.csv").read_bytes()
fingerprint = hashlib.sha256(sealed).hexdigest()
columns = pd.read_csv(cohort.folder / "training.csv").columns
accuracy_columns = [column for column in columns if "accuracy" in column]
print("Our fingerprint:", fingerprint[:16])
print("In the seal:    ", cohort.seal["files"]["training.csv"][:16])
print("Sealed columns that hold an accuracy:", len(accuracy_columns))

# %% [markdown]
# The fingerprints match, and the sealed rows hold no accuracy. Now we cheat, on a scratch copy. We pick the most
# accurate network, give it a slightly better margin, and ask `verify` to check the folder before and after.


# %%
def objection(folder):
    try:
        flatlib.verify(folder)
    except flatlib.SealError as error:
        return str(error).replace(str(folder), "copy")
    return "no objection"


honest = mnist.spectral_margin[mnist.test_accuracy.idxmax()]
forged = sealed.replace(f"{honest}".encode(), f"{honest + 0.001}".encode())
with tempfile.TemporaryDirectory() as scratch:
    copy = shutil.copytree(cohort.folder, Path(scratch) / "copy")
    before = objection(copy)
    (copy / "training.csv").write_bytes(forged)
    after = objection(copy)
print(f"Before: {before}\nAfter:  {after}")

# %% [markdown]
# The untouched copy passes, and the forged one is caught, with the file named.
#
# A seal has limits. Someone who rewrote the seal as well would pass, unless its fingerprint had been published. Nor
# can it make us forget the paper's results, or hide a public test set. What it rules out is test data leaking into
# the measurements of this study.
#
# ## Same recipe, different networks
#
# So the results are not equally good. Networks that share their data, their architecture and their training rule
# still differ in test accuracy, in where they stop and in how many features they use. Only the luck of the seed
# separates them, and we now have four ways of guessing who was lucky, all fixed before the test.
#
# That is a narrow test. It holds one sample of 250 images fixed, and what it teaches need not carry over to more data,
# larger networks or other optimisers. It also still lacks one contestant, the paper's own measure of freedom. That
# comes from [the bank](bank.py).
#
# ## Exercises
#
# **1.** Double the weights and biases of our network's head. No prediction changes. Which comparators do?

# %% [markdown] tags=["solution"]
# Only the spectral margin stays the same, because its leads and its divisor both double. The norm grows. Both kinds of
# curvature fall by more than half: they depend on how confident the network is, as well as on what it predicts.

# %% tags=["solution"]
*below, weight, bias = model.parameters()
doubled = networks.network([*below, 2 * weight, 2 * bias])
change = pd.DataFrame({"Before": measured.flatlib, "After": comparators(doubled)})
page.table(
    change.rename(NAMES), "The comparators before and after doubling the head."
)

# %% [markdown]
# **2.** Are dead features born dead, or killed by training? Compare each MNIST network with
# `networks.initial_network` of the same seed.

# %% [markdown] tags=["solution"]
# Both, in similar numbers. Some features also begin dead and come back, which can happen because the layer below them
# keeps changing.


# %% tags=["solution"]
def dead_in(models):
    return np.array([~flatlib.head_features(m, images).any(axis=0) for m in models])


trained = [cohort.model(k) for k in mnist.seed]
start, end = dead_in(map(networks.initial_network, mnist.seed)), dead_in(trained)
born, killed, revived = np.sum([start & end, ~start & end, start & ~end], axis=(1, 2))
print(f"Dead at both ends: {born}, killed: {killed}, revived: {revived}")

# %% [markdown]
# **3.** Accuracy on 10,000 test images is itself an estimate. Could the spread at the top of this page be no more
# than that noise? Split the test images in two, and see whether the halves agree on which MNIST networks are good.

# %% [markdown] tags=["solution"]
# The halves agree closely, where noise alone would give a correlation near zero. The differences between the networks
# are real.

# %% tags=["solution"]
test_inputs, test_labels = map(torch.tensor, data.test_partition("mnist"))
right = np.array([(m(test_inputs).argmax(1) == test_labels).numpy() for m in trained])
agreement = np.corrcoef(right[:, 0::2].mean(1), right[:, 1::2].mean(1))[0, 1]
print("Correlation between the halves:", page.number(agreement))

# %% tags=["checks"]
span = {
    n: np.ptp(t.test_accuracy[t.fitted].tolist() or [0]) for n, t in tables.items()
}
accuracy, fitted = by_cohort.test_accuracy.mean(), by_cohort.fitted.mean()
with_dead = (everyone.dead_features > 0).groupby("Cohort").mean()
low_rank = (everyone.feature_rank < 8).groupby("Cohort").mean()
same_run = twin.epochs == epoch and difference < 1e-6
page.check("by about eight points on digits", 0.07 < span["mnist"] < 0.09)
page.check("by about five on clothes", 0.035 < span["fashion"] < 0.07)
page.check("The loss starts near", abs(losses[1] - np.log(10)) < 0.1)
page.check("fall in fits and starts until the last one is gone", errors[epoch] == 0)
page.check("The two stop at the same epoch, with the same weights", same_run)
page.check("In every cohort, nine networks in ten or more fit", fitted >= 0.9)
page.check(
    "about three test images in four", accuracy.drop("random").between(0.7, 0.8)
)
page.check("do no better than guessing", abs(accuracy.random - 0.1) < 0.01)
page.check("About half of the MNIST networks have lost", 0.4 < low_rank.mnist < 0.6)
page.check("few of the random-label networks have", low_rank.random < 0.2)
page.check("The trace rises with the final loss", min(trace_and_loss.values()) > 0.75)

# %% tags=["checks"]
agree = np.isclose(measured.Ours, measured.flatlib)
same_hash = fingerprint == cohort.seal["files"]["training.csv"]
caught = before == "no objection" and "training.csv" in after
stays, halved = (
    np.isclose(change.Before, change.After),
    change.After < change.Before / 2,
)
only_margin = stays == (change.index == "spectral_margin")
page.check("The three that we wrote out agree with the library's", agree)
page.check("The fingerprints match", same_hash)
page.check("the sealed rows hold no accuracy", not accuracy_columns)
page.check("The untouched copy passes, and the forged one is caught", caught)
page.check("Only the spectral margin stays the same", only_margin)
page.check("Both kinds of curvature fall by more than half", halved.iloc[:2])
page.check("Both, in similar numbers", killed / 2 < born < 2 * killed)
page.check("Some features also begin dead and come back", revived > 0)
page.check("The halves agree closely", agreement > 0.9)

# %% tags=["remove-cell"]
page.record(
    split_sizes=sizes,
    layer_sizes=[model[0].in_features, *(layer.out_features for layer in model[::2])],
    networks=by_cohort.size().to_dict(),
    loop_matches_library=same_run,
    comparators_match_library=agree.all(),
    accuracy_columns_under_seal=len(accuracy_columns),
    edited_row_caught=caught,
)
page.record(0.003, mean_accuracy=accuracy.to_dict())
page.record(0.003, accuracy_deviation=by_cohort.test_accuracy.std().to_dict())
page.record(0.03, share_fitted=fitted.to_dict())
page.record(0.16, share_with_dead_feature=with_dead.to_dict())
page.record(0.12, trace_loss_correlation=trace_and_loss)
typical = np.log(mnist[measured.index].median())
page.record(0.01, log_median_comparators_mnist=typical.to_dict())
