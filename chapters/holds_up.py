# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does it hold up?
#
# The paper's evidence comes from one sample of 250 training images in each dataset. Would another sample have told the
# same story? Here is the whole experiment on ten samples of each, no two of which share an image. We call them
# *resamples*, though unlike the bootstrap's they are fresh images.
#
# That is 2,000 networks, too many to train while you wait, so this chapter reads a **stored** table. We
# [retrain part of it](#holds-up-stored) at the end.

# %%
import warnings

import numpy as np
import pandas as pd
import torch
from scipy import optimize

import flatlib
from flatlib import data, networks, page, plots, sweeps
from flatlib.pooled import Comparison, pool

page.setup()

# %% tags=["parameters"]
n_networks = 100  # in each cohort that is trained here
n_recomputed = 20  # networks retrained in the smaller checks
n_silent = 12  # the most silent units to add
n_draws = 2000  # bootstrap draws behind each interval

# %% tags=["hide-input"]
page.require_count(1, 10_000, n_networks=n_networks, n_recomputed=n_recomputed)
page.require_count(1, 50, n_silent=n_silent)
page.require_count(50, 20_000, n_draws=n_draws)

# %%
stored = sweeps.oriented(data.results("resamples"))  # more is meant to be better
tables = {d: stored[stored.dataset == d] for d in plots.DATASETS}

measures = list(plots.MEASURES)
rivals = ["probe_confidence", "agreement", "holdout_accuracy"]
others = ["test_accuracy", "train_loss", "epochs", "feature_rank"]
columns = [*measures, *rivals, *others]
ranks = {d: sweeps.Correlations(tables[d], columns, draws=n_draws) for d in tables}
overall = Comparison(measures + rivals, lambda d, m: ranks[d].between(m))

# %% tags=["hide-input"]
five = Comparison(measures, lambda d, m: overall[d, m])
page.show(
    *five.panels("Rank correlation with accuracy"),
    caption="Each small dot is one resample's 100 networks. The large dot is the "
    "mean of the ten, on its 95% interval. The trace, relative flatness and norm "
    "are negated, so further right is better for all.",
    alt="Ten correlations with accuracy and their mean, for five measures.",
)

# %% [markdown]
# In the top row, every dot is to the right of zero: the joint bank score follows accuracy in all twenty cohorts. The
# second row is less steady. Flatness by the Hessian trace leans the right way on MNIST and the wrong way on
# Fashion-MNIST.
#
# So the paper's result is no accident of one sample. We will make sure of that, and then ask three harder questions.
# Does the score know anything that cheaper measures do not? What is it worth? And can it be fooled, as the trace was?
#
# (holds-up-resamples)=
# ## The result repeats
#
# How sure can we be of the mean of ten correlations? It is tempting to treat them as ten independent witnesses, but
# they have something in common. Every resample uses the same hundred seeds, and so the same initial weights.

# %%
scores = tables["mnist"].pivot(index="seed", columns="resample", values="joint_bank")
echoes = scores.corr(method="spearman").to_numpy()
echo = echoes[np.triu_indices_from(echoes, 1)].mean()
print(f"A seed's scores on two MNIST resamples correlate at {echo:.2f}")

# %% [markdown]
# A seed that scores well on one sample tends to score well on another. If our hundred seeds happen to flatter the
# score, they flatter it ten times over. So the bootstrap must redraw both things: ten resamples, and one list of seeds
# that serves them all {cite:p}`owen2007`.

# %%
accuracies = tables["mnist"].test_accuracy.to_numpy().reshape(10, 100)
rng, means = np.random.default_rng(1), []
for _ in range(300):
    drawn = np.ix_(rng.integers(10, size=10), rng.integers(100, size=100))
    cohorts = zip(scores.to_numpy().T[drawn], accuracies[drawn], strict=True)
    means.append(np.mean([flatlib.stats.spearman(*each) for each in cohorts]))

by_hand = np.quantile(means, [0.025, 0.975])
naive = pool(overall["mnist", "joint_bank"].each)
print(f"Ten independent witnesses: {naive.low:.2f} to {naive.high:.2f}")
print(f"Redrawing the seeds too:   {by_hand[0]:.2f} to {by_hand[1]:.2f}")

# %% [markdown]
# The second interval is about twice as wide. It errs on the safe side, since redrawing both things counts some of the
# noise more than once. `sweeps.Correlations` does the same with more draws, and gives every interval for a correlation
# in this chapter. None is corrected for our making many of them.

# %%
lead = Comparison(columns[1:8], lambda d, m: ranks[d].lead("joint_bank", m))

# %% tags=["hide-input"]
page.table(five.table(), "Rank correlation with accuracy over the ten resamples.")
page.table(
    lead.table().head(4),
    "The joint bank score's correlation minus each comparator's.",
)

# %% [markdown]
# The score survives the wider intervals, and it leads both kinds of flatness on both datasets. One cohort was too
# small to settle that. The score does not lead the margin, which is clearly ahead on MNIST and cannot be told from it
# on Fashion-MNIST.
#
# The norm now follows accuracy on both datasets, as the paper reports, although it did not in our one MNIST cohort. We
# cannot tell the score from the norm on either.
#
# (holds-up-sensitivity)=
# ### Under other choices
#
# The protocol is full of choices that could have gone another way. A second stored table changes one at a time, on two
# resamples of each dataset.

# %%
sensitivity = sweeps.oriented(data.results("sensitivity"))
variants = {
    "The protocol": stored.query("resample < 2"),
    "Another bank": sensitivity.query("bank_seed > 0"),
    "No anchors": sensitivity.query("anchors == 0"),
    "64 anchors": sensitivity.query("anchors == 64"),
    "One demand at a time": sensitivity.query("orders == '1'"),
    "Up to four demands": sensitivity.query("orders == '1 2 3 4'"),
    "Stop at loss 0.01": sensitivity.query("stop == '0.01'"),
    **{
        f"{n} features": sensitivity.query(f"widths == '64 {n}'") for n in (4, 12, 16)
    },
}


def correlations(cohort):
    return cohort[measures].corrwith(cohort.test_accuracy, method="spearman")


cells, used = ["dataset", "cell"], [*measures, "test_accuracy"]
varied = pd.concat(
    {v: t.groupby(cells)[used].apply(correlations) for v, t in variants.items()}
)
typical = varied.groupby(level=0, sort=False).mean()

# %% tags=["hide-input"]
page.table(
    typical.rename(columns=plots.label),
    "Rank correlation with accuracy, averaged over both datasets. The five rows "
    "after the first rescore the protocol's four cohorts. The last four train anew.",
    "{:.2f}",
)

# %% [markdown]
# The score's correlation stays positive under every change, though these are variations on four samples and not fresh
# replications. It weakens as the feature layer widens, so the result may not carry over to wide networks.
# [We test that later](#elsewhere-layer).
#
# Two rows are a surprise. With no anchors, or with one demand at a time, the score predicts about as well. Anchors and
# joint demands are what tie the score to weakness, but we see little sign that they help it to predict.
#
# (holds-up-rivals)=
# ## Cheaper measures do as well
#
# The comparators see only the 250 training images, while the score also sees 160 unlabelled ones. A fair contest needs
# rivals that see them too. *Probe confidence* is the probability that a network gives to its own answers there.
# *Agreement* is how often the cohort's other networks give the same answers, after {cite:t}`jiang2022`. As a yardstick
# we add what a person could do instead: label the 160 images, and count the mistakes.

# %% tags=["hide-input"]
contest = Comparison(["joint_bank", *rivals], lambda d, m: overall[d, m])
page.table(contest.table(), "Rank correlation with accuracy over the ten resamples.")

# %% [markdown]
# Confidence is of little use. Agreement is remarkable: with no labels and no linear program, it ranks the networks as
# well as the 160 true labels do. It is ahead of the score on both datasets, though clearly so only on MNIST. But it is
# cheap only if you already have a cohort. The score needs just the one network.
#
# (holds-up-partial)=
# ### What is left of each measure?
#
# A measure may follow accuracy only because it follows something simpler. A *partial correlation* asks what is left.
# Rank everything, subtract from the measure and from the accuracy whatever a straight-line fit on the simpler thing
# explains, and correlate the remainders.


# %%
def partial(cohort, measure, given):
    known = np.column_stack([np.ones(len(cohort)), cohort[given].rank()])
    both = cohort[[measure, "test_accuracy"]].rank().to_numpy()
    remainders = both - known @ np.linalg.lstsq(known, both)[0]
    return np.corrcoef(remainders.T)[0, 1]


first = tables["mnist"].query("resample == 0")
left_by_hand = partial(first, "joint_bank", ["spectral_margin"])
print(f"The score, given the margin, in one MNIST cohort: {left_by_hand:.2f}")

# %% [markdown]
# The library gives the same number, so we let it try every measure. The simpler things are the training loss, the
# margin and the score itself. Last come four at once: the loss, the margin, the epochs of training and
# [the rank of the features](#cohort-features).

# %%
controls = {
    "Training loss": ["train_loss"],
    "Margin": ["spectral_margin"],
    "Bank score": ["joint_bank"],
    "All four": ["train_loss", "spectral_margin", "epochs", "feature_rank"],
}


def what_is_left(given):
    rest = [m for m in [*measures, "agreement"] if m not in given]
    return Comparison(rest, lambda d, m: ranks[d].between(m, given=given))


left = {name: what_is_left(given) for name, given in controls.items()}
with_loss = Comparison(measures, lambda d, m: ranks[d].between(m, "train_loss"))

# %% tags=["hide-input"]
for dataset in map(plots.label, plots.DATASETS):
    grid = pd.DataFrame({name: left[name].table()[dataset] for name in left})
    page.table(
        grid.reindex(map(plots.label, [*measures, "agreement"])),
        f"{dataset}: each row's correlation with accuracy, given the column.",
    )
on_mnist, on_fashion = -with_loss.of("hessian_trace")

# %% tags=["remove-input"]
page.say(f"""The trace and the final training loss correlate at {on_mnist:.2f} on
MNIST and {on_fashion:.2f} on Fashion-MNIST.""")

# %% [markdown]
# Read the first row of each table. Given the margin, the score keeps something of its own on both datasets. Given all
# four controls little remains, and on MNIST we cannot tell it from zero. Agreement keeps far more. The paper could
# fairly object that this test is too harsh. Having more independent features is one way of being free, so allowing for
# the rank removes part of what the score is meant to measure.
#
# The second row is a point in flatness's favour. In these cohorts the trace mostly reads how far the loss had fallen
# when training stopped. Allow for that, and flatness does about as well as the score on MNIST. On Fashion-MNIST it
# still tells us nothing. And when we really did stop every network at one loss, in the table of other choices, it was
# the norm that improved and not the trace.
#
# (holds-up-gain)=
# ## The prize is small
#
# In practice nobody wants a correlation. You have trained a hundred networks, and will keep the one that a measure
# puts first. How many percentage points of accuracy do you gain over a random pick?


# %%
def gain(cohort, measure):
    top = cohort[cohort[measure] == cohort[measure].max()]  # several, if they tie
    return 100 * (top.test_accuracy.mean() - cohort.test_accuracy.mean())


def mean_gain(dataset, measure):
    cohorts = tables[dataset].groupby("resample")
    return pool([gain(cohort, measure) for _, cohort in cohorts])


worth = Comparison([*measures, *rivals, "test_accuracy"], mean_gain)

# %% tags=["hide-input"]
page.show(
    *worth.panels("Points of accuracy gained"),
    caption="Keeping the top network of 100. The last row picks by test accuracy "
    "itself, so nothing can beat it. These intervals treat the ten picks as "
    "independent, and may be too narrow.",
    alt="The accuracy gained by picking the top network by each measure.",
)

# %% [markdown]
# Picking the freest of a hundred networks gains less than a point, too little for ten samples to tell from luck. It
# can also go badly wrong, as [our own pick](#statistics-certificate) did on MNIST. Picking by agreement gains more,
# and clearly beats luck on both datasets.
#
# (holds-up-silent)=
# ## The score can be fooled
#
# The case against the Hessian trace was that [it can change while the network's answers do not](rescaling.py). Can the
# score? Rescaling and mixing the features leave it alone. But it asks what *other* heads could do with the features, so
# it counts even those that the network's own head ignores.
#
# Let us add some *silent units* to the feature layer, with random weights in and zero weights out. We start from the
# lowest-scoring MNIST network that fits its training images.


# %%
def with_units(model, count, volume=0.0):
    """A copy with more features, whose outgoing weights are about `volume`."""
    w1, b1, w2, b2, w3, b3 = (p.detach().double() for p in model.parameters())
    draws = {"generator": torch.Generator().manual_seed(0), "dtype": w2.dtype}
    w2 = torch.cat([w2, torch.randn(count, w2.shape[1], **draws)])
    b2 = torch.cat([b2, torch.zeros(count)])
    w3 = torch.cat([w3, volume * torch.randn(len(w3), count, **draws)], dim=1)
    return networks.network([w1, b1, w2, b2, w3, b3])


cohort = flatlib.cached_cohort("mnist", n_networks)
live, split = cohort.table, cohort.split
weakest = cohort.model(live.query("fitted").joint_bank.idxmin())

# %% [markdown]
# We will also try a defence. The paper scores the feature layer, but its theory allows others. We could freeze the
# *logits*, the ten class scores, and let the new head read those. So our scoring function takes any way of turning
# images into features.

# %%
images = np.vstack([split.child_inputs, split.anchor_inputs, split.probe_inputs])
images = torch.tensor(images).double()
n_child, n_base = len(split.child_inputs), len(images) - len(split.probe_inputs)


@torch.no_grad()
def score(model, layer):
    logits = model(images)
    centred = logits - logits.mean(dim=1, keepdim=True)  # only differences matter
    features = centred if layer == "logits" else model[:-1](images)
    labels = np.r_[split.child_labels, logits[n_child:n_base].argmax(dim=1)]
    base, probes = features[:n_base], features[n_base:]
    with warnings.catch_warnings(action="ignore", category=flatlib.SaturationWarning):
        return flatlib.score_bank(base, labels, probes, cohort.bank)


# %%
counts = np.unique(np.linspace(0, n_silent, 7).round().astype(int))
ways = {
    "Features, silent units": (0, "features"),
    "Logits, whispering units": (1e-4, "logits"),
    "Logits, silent units": (0, "logits"),
}
raised = pd.DataFrame(index=counts)
for name, (volume, layer) in ways.items():
    copies = [with_units(weakest, count, volume) for count in counts]
    raised[name] = [score(copy, layer).score for copy in copies]

unseen = torch.tensor(data.test_partition("mnist")[0]).double()
with torch.no_grad():
    before = with_units(weakest, 0)(unseen)
    after = [with_units(weakest, n_silent, volume)(unseen) for volume in (0, 1e-4)]
silent_change, whisper_change = ((each - before).abs().max().item() for each in after)

# %% tags=["hide-input"]
axes = plots.panel(
    "", "Units added", "Joint bank score", size=(4.6, 3.1), ylim=(0, 1)
)
band = live.query("fitted").joint_bank.agg(["min", "max"])
axes.axhspan(*band, color=plots.GREY, alpha=0.2, lw=0, label="The cohort as trained")
for name, style in zip(raised, ["o-", "s--", "^:", "x-."] * len(ways), strict=False):
    axes.plot(raised[name], style, label=name)
axes.locator_params(axis="x", integer=True)
axes.legend(loc="upper left")
start, end = raised.iloc[0, 0], raised.iloc[-1, 0]
page.show(
    axes,
    caption=f"With {n_silent} silent units, the score on the features goes from "
    f"{start:.2f} to {end:.2f}. On the logits it ends at {raised.iloc[-1, -1]:.2f}.",
    alt="The score on the features climbs past the whole cohort as units are added.",
)

# %% [markdown]
# Follow the solid line. The worst network of the cohort overtakes the best in score, and not one logit has moved on
# the 10,000 test images. That is the paper's argument against the trace, turned on its own score. It breaks no
# theorem: the paper promises the same score only while a head can say the same things, and new features let it say
# more.
#
# It takes a wider layer to do so much. Within the same architecture we can only rewire a unit that is dead on every
# image, and the effect is far smaller.

# %%
rewired = {}
for seed in page.progress(live.query("dead_features > 0").seed, "Rewiring"):
    model = cohort.model(seed).double().requires_grad_(False)
    dead = model[:-1](torch.cat([images, unseen])).amax(dim=0) == 0
    if dead.any():
        fresh = with_units(model, int(dead.sum()))[2].weight[len(dead) :].detach()
        model[2].weight[dead], model[2].bias[dead] = fresh, 0
        model[4].weight[:, dead] = 0
        rewired[seed] = score(model, "features").score - live.joint_bank[seed]
rewired_gain = sum(rewired.values()) / max(len(rewired), 1)
print(f"Rewiring {len(rewired)} networks adds {rewired_gain:.2f} on average")

# %% [markdown]
# (holds-up-logits)=
# ### The reply
#
# Now follow the dotted line. Scored on its logits, the network does not budge, because its logits have not. Nor does
# this cost the paper anything. Ten logits are an affine image of eight features, and one that can be undone, so in this
# architecture the two scores give the same verdicts.

# %%
changed = compared = 0
for seed in live.seed[:n_recomputed]:
    on_logits = score(cohort.model(seed).double(), "logits").verdicts
    changed += np.sum(on_logits != cohort.verdicts[seed])
    compared += on_logits.size
print(f"Scoring the logits changes {changed} of {compared:,} verdicts")

# %% [markdown]
# So there is a version of the score that depends on the network's function alone, and the study's results are its
# results. The reply is ours, made on the paper's behalf. It is a good one, with two limits. Let the new units
# *whisper*, with outgoing weights of a ten-thousandth. No logit moves by more than a hundredth, yet the dashed line
# rises. And on a layer wider than the logits, the two scores part company, so the study no longer speaks for both.
#
# (holds-up-stored)=
# ## Can we trust a stored table?
#
# Both of our tables were made by [`flatlib sweep`](../docs/studies.md), from designs that were written down before
# they ran. Some of our analysis came after we had seen the results, including the wider intervals and the partial
# correlations.
#
# Resample 0 has the study's images and seeds, but it is **another run**, not the one in [the statistics](stats.py). On
# Fashion-MNIST, a processor that rounds differently ends at different networks. So we retrain three cohorts now, and
# judge each as a whole.

# %%
now = {
    "MNIST, resample 1": ("mnist", n_recomputed, {"resample": 1}),
    "MNIST, another bank": ("mnist", n_recomputed, {"resample": 0, "bank_seed": 1}),
    "Fashion-MNIST, resample 0": ("fashion", n_networks, {"resample": 0}),
}
everything = pd.concat([stored.assign(bank_seed=0), variants["Another bank"]])
drift = {}
for name, (dataset, size, settings) in now.items():
    wanted = pd.Series({"dataset": dataset, "bank_seed": 0, **settings})
    then = everything[(everything[wanted.index] == wanted).all(axis=1)]
    page.require(len(then), f"The stored tables have no cohort with {settings}.")
    again = sweeps.oriented(flatlib.cached_cohort(dataset, size, **settings).table)
    drift[name] = sweeps.drift(then, again, [*measures, "test_accuracy"])
drift = pd.DataFrame(drift)

# %% tags=["hide-input"]
page.table(
    drift.rename(plots.label),
    "The retrained mean minus the stored one, in standard deviations of the cohort.",
    "{:.2f}",
)

# %% [markdown]
# The MNIST cohorts come back almost unchanged. Even on Fashion-MNIST, no mean moves by as much as half the spread
# between networks.
#
# ## So, does it?
#
# As a correlation, yes. Among networks that differ only in their seed, the freer ones tend to be the more accurate, on
# every sample that we tried. But simpler measures do as well or better, and choosing by the score gains little.
#
# All of this concerns small networks and one test set for each dataset, and within a cohort only the seed has varied.
# The popular story was about something else: what happens when you change the way that you train.
# [We try that next](sam.py).
#
# ## Exercises
#
# (holds-up-margin)=
# **1.** Our excerpt of the paper does not say how it reduces 250 margins to one number. We took the 10th percentile.
# The stored table also has `margin_min` and `margin_median`. Does "the margin beats the score" depend on the choice?

# %% [markdown] tags=["solution"]
# It does. The smallest margin does worse than the score on both datasets, and the median does better.

# %% tags=["solution"]
kinds = {"Minimum": "margin_min", "10th percentile": "spectral_margin"}
kinds["Median"] = "margin_median"
wanted = [*kinds.values(), "test_accuracy"]
spread = {d: sweeps.Correlations(tables[d], wanted, draws=n_draws) for d in tables}
margins = Comparison(kinds, lambda d, kind: spread[d].between(kinds[kind]))
page.table(margins.table(), "Rank correlation with accuracy, for three margins.")

# %% [markdown]
# (holds-up-weights)=
# **2.** The score gives equal weight to sets of 2, 4, 8 and 16 demands. Learn better weights on five resamples, and
# judge them on the other five. The columns are `survival_2` and so on.

# %% [markdown] tags=["solution"]
# We fit weights that are not negative by least squares, then swap the halves. They bring no clear gain.

# %% tags=["solution"]
orders = [f"survival_{order}" for order in (2, 4, 8, 16)]


def improvement(dataset, _):
    table, early = tables[dataset].copy(), tables[dataset]["resample"] < 5
    values = table[[*orders, "test_accuracy"]]
    centred = values - values.groupby(table.cell).transform("mean")
    for half in (early, ~early):
        weights, _ = optimize.nnls(centred[half][orders], centred[half].test_accuracy)
        table.loc[~half, "learnt"] = table.loc[~half, orders] @ weights
    wanted = ["learnt", "joint_bank", "test_accuracy"]
    return sweeps.Correlations(table, wanted, draws=n_draws).lead(*wanted)


learnt = Comparison(["Learnt weights"], improvement)
page.table(learnt.table(".3f"), "The change in the correlation with accuracy.")

# %% [markdown]
# **3.** Take the silent units to their limit. What is the score of a "network" whose features are the 784 raw pixels?
# Predict it before you compute it.

# %% [markdown] tags=["solution"]
# It is 1. There are more pixels than images, so some head can give the images any labels at all. Features that have
# learnt nothing are as free as features can be.

# %% tags=["solution"]
with warnings.catch_warnings(action="ignore", category=flatlib.SaturationWarning):
    raw = split.child_inputs, split.child_labels, split.probe_inputs
    pixel_score = flatlib.score_bank(*raw, cohort.bank).score
print(f"The score is {pixel_score:g}")

# %% [markdown]
# **4.** If you did label the 160 images, you could train on them and not merely choose with them. Which gains more on
# MNIST?

# %% [markdown] tags=["solution"]
# Training on them gains more than any way of choosing, even with hindsight.

# %% tags=["solution"]
larger = flatlib.cached_cohort("mnist", n_recomputed, child_size=410, paths=2).table
trained_gain = 100 * (larger.test_accuracy.mean() - live.test_accuracy.mean())
print(f"Training on the labels gains {trained_gain:.1f} points")
print(f"Choosing by them gains {gain(live, 'holdout_accuracy'):.1f}")
print(f"Choosing with hindsight gains {gain(live, 'test_accuracy'):.1f}")

# %% tags=["checks"]
J, trace, margin = "joint_bank", "hessian_trace", "spectral_margin"
honest = overall["mnist", J]
each = overall.of(J, "each")
page.check("the joint bank score follows accuracy in all twenty cohorts", each > 0)
page.check(
    "leans the right way on MNIST and the wrong way on Fashion-MNIST",
    overall.of(trace) * [1, -1] > 0,
)
page.check("A seed that scores well on one sample tends to score well", echo > 0.3)
wider = (honest.high - honest.low) / (naive.high - naive.low)
page.check("The second interval is about twice as wide", 1.5 < wider < 2.5)
apart = abs(by_hand - [honest.low, honest.high])
page.check("`sweeps.Correlations` does the same with more draws", apart < 0.025)
page.check("The score survives the wider intervals", overall.positive(J))
ahead = lead.positive(trace) & lead.positive("relative_flatness")
page.check("it leads both kinds of flatness on both datasets", ahead)
page.check(
    "clearly ahead on MNIST and cannot be told from it on Fashion-MNIST",
    [lead.negative(margin)[0], lead.unclear(margin)[1]],
)
norm = "parameter_norm"
page.check("The norm now follows accuracy on both datasets", overall.positive(norm))
page.check("We cannot tell the score from the norm on either", lead.unclear(norm))
page.check("correlation stays positive under every change", varied[J] > 0)
widths = ["4 features", "The protocol", "12 features", "16 features"]
falls = np.diff(typical[J].reindex(widths)) < 0
page.check("It weakens as the feature layer widens", falls)
simpler = typical[J].reindex(["The protocol", "No anchors", "One demand at a time"])
page.check("the score predicts about as well", abs(simpler - simpler.iloc[0]) < 0.03)

# %% tags=["checks"]
page.check("Confidence is of little use", overall.of("probe_confidence") < 0.2)
page.check(
    "it ranks the networks as well as the 160 true labels do",
    overall.of("agreement") >= overall.of("holdout_accuracy"),
)
page.check(
    "ahead of the score on both datasets, though clearly so only on MNIST",
    (lead.of("agreement") < 0) & (lead.negative("agreement") == [True, False]),
)

# %% tags=["checks"]
same = ranks["mnist"].between(J, given=[margin]).each[0]
page.check("The library gives the same number", np.isclose(left_by_hand, same))
by_margin, by_all = what_is_left([margin]), what_is_left(others[1:] + [margin])
page.check("the score keeps something of its own", by_margin.positive(J))
page.check(
    "little remains, and on MNIST we cannot tell it from zero",
    [*(by_all.of(J) < overall.of(J) / 2), by_all.unclear(J)[0]],
)
page.check("Agreement keeps far more", by_all.of("agreement") > 2 * by_all.of(J))
page.check("the trace mostly reads how far the loss", with_loss.of(trace) < -0.8)
by_loss = what_is_left(["train_loss"])
page.check(
    "flatness does about as well as the score on MNIST",
    abs(by_loss.of(trace) - by_loss.of(J))[0] < 0.05,
)
stopped = (typical - typical.iloc[0]).reindex(["Stop at loss 0.01"])
page.check(
    "it was the norm that improved and not the trace",
    [stopped.parameter_norm > 0.1, stopped[trace] < 0.05],
)
page.check("On Fashion-MNIST it still tells us nothing", by_loss.unclear(trace)[1])
page.check(
    "gains less than a point, too little for ten samples to tell from luck",
    (worth.of(J) < 1) & worth.unclear(J),
)
page.check(
    "Picking by agreement gains more, and clearly beats luck on both datasets",
    (worth.of("agreement") > worth.of(J)) & worth.positive("agreement"),
)

# %% tags=["checks"]
page.check("The worst network of the cohort overtakes the best", end > band["max"])
page.check("not one logit has moved", silent_change < 1e-12)
page.check("the effect is far smaller", 0 < rewired_gain < (end - start) / 5)
page.check("the network does not budge", raised.iloc[:, -1] == start)
page.check("the two scores give the same verdicts", changed == 0)
page.check(
    "No logit moves by more than a hundredth, yet the dashed line rises",
    [whisper_change < 0.01, raised.iloc[-1].drop_duplicates().size == 3],
)
steady = drift.filter(regex="^MNIST").abs() < 0.15
page.check("The MNIST cohorts come back almost unchanged", steady)
page.check("no mean moves by as much as half the spread", drift.abs() < 0.5)
page.check(
    "The smallest margin does worse than the score on both datasets, and the median "
    "does better",
    [margins.of("Minimum") < overall.of(J), margins.of("Median") > overall.of(J)],
)
page.check("They bring no clear gain", ~learnt.positive("Learnt weights"))
page.check("Features that have learnt nothing are as free as", pixel_score == 1)
page.check(
    "Training on them gains more than any way of choosing",
    trained_gain > gain(live, "test_accuracy"),
)

# %% tags=["remove-cell"]
page.record(
    1e-6,  # from the stored tables
    n_resamples=stored["resample"].nunique(),
    positive={m: np.sum(overall.of(m, "each") > 0) for m in measures},
    pooled=five.to_dict(),
    lead=lead.to_dict(),
    rivals=contest.to_dict(),
    partial={name: found.to_dict() for name, found in left.items()},
    gain=worth.to_dict(),
    margins=margins.to_dict(),
    learnt_weights=learnt.to_dict(),
    trace_with_loss={"mnist": on_mnist, "fashion": on_fashion},
    seed_echo=echo,
    sensitivity=typical.to_dict("index"),
    unresolved=stored.unresolved.sum() + sensitivity.unresolved.sum(),
)
page.record(pixel_score=pixel_score, n_silent=n_silent)
page.record(logit_verdicts={"changed": changed, "compared": compared})
page.record(1e-12, logit_change=silent_change)
page.record(0.01, silent_scores={"before": start, "after": end})
page.record(0.002, logit_scores=raised.iloc[-1, 1:].to_dict())
page.record(0.0007, rewired_gain=rewired_gain)
page.record(0.3, drift_fashion=drift.filter(regex="^Fashion").to_dict())
