# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The statistics
#
# Every network now has five numbers that were computed without test data: [the joint bank score](#bank-score) $J_H$
# and [four comparators](#cohort-comparators). **Does any of them tell us which network will do better on new images?**
#
# Each dot in the figure below is one network. Look through the measures. Then shuffle the accuracies a few times, to
# see what pure chance looks like.

# %%
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from scipy.stats import rankdata

import flatlib
from flatlib import page, plots, stats
from flatlib.plots import COHORTS, COLOURS, DATASETS, NAMES, SIGNS
from flatlib.widgets.scatter import scatter_figure

page.setup()

# %% tags=["parameters"]
n_networks = 100  # in each cohort; a new size takes a minute or two to train
seed = 0  # of the shuffles, the resamples and the fresh bank
level = 0.05  # the chance of a false alarm that we accept
n_shuffles = 50_000  # for each p-value
n_resamples = 10_000  # for each interval
n_fresh_paths = 1024  # in the bank that tests the certificate
dataset, measure = "mnist", "joint_bank"  # the example that we work by hand

# %% tags=["hide-input"]
for name, value, least, most in [
    ("n_networks", n_networks, 3, 2000),
    ("seed", seed, 0, 2**128),
    ("n_shuffles", n_shuffles, 20, 2_000_000),
    ("n_resamples", n_resamples, 100, 200_000),
    ("n_fresh_paths", n_fresh_paths, 1, 20_000),
]:
    allowed = isinstance(value, int) and least <= value <= most
    page.require(allowed, f"{name} must be a whole number from {least} to {most:,}.")
cells = n_networks * n_resamples
page.require(cells <= 2e7, "n_networks times n_resamples must be at most 20 million.")
page.require(1e-6 <= level <= 0.5, "level must lie from 0.000001 to 0.5.")
page.require(dataset in COHORTS, f"dataset must be one of {list(COHORTS)}.")
page.require(measure in NAMES, f"measure must be one of {list(NAMES)}.")

# %%
cohorts = {name: flatlib.cached_cohort(name, n_networks) for name in COHORTS}
tables = {name: cohort.table for name, cohort in cohorts.items()}
settings = {"seed": seed, "resamples": n_resamples, "confidence": 1 - level}
scatter_figure(tables, **settings)

# %% [markdown]
# None of these clouds is a line. Some lean the way that their theory says, but now and then a shuffled cloud leans
# too, and with five measures to choose from it is easy to see what we hoped for. We need a number for the lean, and a
# way to tell it from luck. We will build the tests of {cite:t}`bennett2026flat` one at a time, on a single example:
# the bank score on MNIST.
#
# (statistics-spearman)=
# ## Do two rankings agree?
#
# We want a measure to put networks in order, and we do not care whether its link to accuracy is straight or curved.
# So we replace each value by its *rank*, 1 for the smallest. Tied values share the mean of their ranks.
#
# One convention first. The theories say that a smaller trace, relative flatness or norm is better, so `SIGNS` negates
# those three. From here on, larger is always meant to be better. Start with five networks.

# %%
score = SIGNS[measure] * tables[dataset][measure].to_numpy()
accuracy = tables[dataset].test_accuracy.to_numpy()

few = pd.DataFrame({"Score": score, "Accuracy": accuracy}).head(5)
ranked = few.join(few.rank().add_suffix(" rank"))
page.table(ranked, f"{NAMES[measure]} and test accuracy: {COHORTS[dataset]}.")

# %% [markdown]
# Subtract the mean from each column of ranks and treat the two as vectors. The cosine of the angle between them is
# *Spearman's correlation*. It is $+1$ when the orders agree, $-1$ when one reverses the other, and near 0 when they
# are unrelated.


# %%
def unit_ranks(values):
    ranks = rankdata(values, axis=-1)
    centred = ranks - ranks.mean(axis=-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.maximum(length, 1e-12)  # all tied: no direction


def spearman(a, b):
    return (unit_ranks(a) * unit_ranks(b)).sum(axis=-1)


r_few, observed = spearman(few.Score, few.Accuracy), spearman(score, accuracy)
print(f"The first {len(few)} networks:", page.number(r_few, "+.2f"))
print(f"All {n_networks} networks:", page.number(observed, "+.2f"))

# %% [markdown]
# The five networks point one way and the whole cohort the other. Should we believe either?
#
# (statistics-permutation)=
# ## Could it be chance?
#
# Suppose that the score says nothing about accuracy. Then it is an accident which network got which accuracy, and any
# other way of dealing them out was just as likely. Five accuracies can be dealt in 120 ways, so we can try them all.
# The *p-value* is the share of deals whose correlation is at least as far from zero as the real one.

# %%
page.require(1 <= len(few) <= 9, "few must hold 1 to 9 networks to try every deal.")
deals = spearman(few.Score, list(permutations(few.Accuracy)))
p_few = np.mean(abs(deals) >= abs(r_few) - 1e-12)  # ties count, despite rounding
print(f"p = {p_few:.2f}")

# %% [markdown]
# Plenty of the deals do as well as the real one, so the five networks told us nothing.
#
# A whole cohort has far too many deals. A *permutation test* shuffles the accuracies $N$ times instead. If $k$ of the
# shuffles reach the real correlation, then $p = (k + 1)/(N + 1)$. The added 1 counts the real deal itself
# {cite:p}`phipson2010`, so $p$ is never zero. With 50,000 shuffles, the least that it can be is 0.00002.


# %%
def p_value(real, draws):
    reached = np.sum(np.abs(draws) >= abs(real) - 1e-12)
    return (reached + 1) / (len(draws) + 1)


rng = np.random.default_rng(seed)
x, y = unit_ranks(score), unit_ranks(accuracy)
shuffled = np.array([x @ rng.permutation(y) for _ in range(n_shuffles)])
p = p_value(observed, shuffled)
print(f"p = {p:.5f}")

# %% [markdown]
# Fewer than one shuffle in a thousand leans as far as the real cohort. By custom, a p-value below 0.05 makes chance a
# poor explanation, and this one is far below.
#
# (statistics-bootstrap)=
# ## How far off could it be?
#
# A small p-value is evidence of a link, but says little about its size. Had we trained other seeds, we would have
# found another correlation. The *bootstrap* {cite:p}`efron1979` lets our cohort stand in for all the networks that we
# could have trained. Draw a cohort of the same size from it, with repeats, and compute the correlation again. The
# middle 95% of many such *resamples* is the *95% interval*.

# %%
picks = rng.integers(n_networks, size=(n_resamples, n_networks))
resampled = spearman(score[picks], accuracy[picks])
low, high = np.quantile(resampled, [level / 2, 1 - level / 2])

# %% tags=["hide-input"]
frame = {"x": "Correlation", "y": "Draws", "xlim": (-1, 1), "size": (3.6, 2.4)}
chance = plots.panel("If the measure said nothing", **frame)
others = plots.panel("If we trained other seeds", **frame)
chance.hist(shuffled, 80, range=(-1, 1), color=plots.GREY)
chance.axvline(-observed, color=plots.INK, linewidth=1, linestyle=":")
others.hist(resampled, 80, range=(-1, 1), color=COLOURS[measure])
others.axvspan(low, high, color=COLOURS[measure], alpha=0.2, linewidth=0)
for axes in (chance, others):
    axes.axvline(observed, color=plots.INK, linewidth=1.2)
page.show(
    chance,
    others,
    caption=f"{NAMES[measure]}, {COHORTS[dataset]}. The solid line is the real correlation. Shuffles beyond it, or "
    "beyond its dotted mirror image, count towards the p-value. The shaded interval runs from "
    f"{page.number(low)} to {page.number(high)}.",
    alt="Two histograms of correlations. The shuffles centre on zero, and the resamples on the real value.",
)

# %% [markdown]
# The shuffles pile up around zero and hardly ever reach the line. The resamples pile up around the line, and they are
# just as spread out. A hundred networks show that the link is there, but leave it anywhere from faint to fairly strong.
#
# What is such a correlation worth? Take two networks that are not tied, and bet on the one with the higher score.

# %%
bets = np.sign(score[:, None] - score) * np.sign(accuracy[:, None] - accuracy)
win_rate = np.mean(bets[bets != 0] > 0)
print(f"You win {win_rate:.0%} of the bets.")

# %% [markdown]
# You win about three bets in five, where a coin wins one in two.
#
# (statistics-correlations)=
# ## Five measures, two datasets
#
# `rank_tests` does the shuffling and the resampling for several measures at once. It makes its own draws, and agrees
# with our p-value and interval to within their noise.

# %%
tests = {}
for name, table in tables.items():
    columns, outcome = table[list(SIGNS)] * pd.Series(SIGNS), table.test_accuracy
    found = stats.rank_tests(columns, outcome, permutations=n_shuffles, **settings)
    tests[name] = dict(zip(SIGNS, found, strict=True))


# %% tags=["hide-input"]
INTERVAL = "{:+.3f} ({:+.3f} to {:+.3f})"


def intervals(results, centre):
    rows = {key: vars(result) for key, result in results.items()}
    return pd.DataFrame.from_dict(rows, "index")[[centre, "low", "high"]]


def show_intervals(frames, label, caption):
    panels, text = plots.pair(label, size=(3.6, 2.4)), {}
    reach = 0.05 + max(frames[name].abs().max(axis=None) for name in panels)
    for name, axes in panels.items():
        rows = frames[name].rename(NAMES)
        colours = list(frames[name].index.map(COLOURS))
        plots.forest(axes, rows.index, *rows.T.values, colours)
        axes.set_xlim(-reach, reach)
        text[COHORTS[name]] = rows.apply(lambda row: INTERVAL.format(*row), axis=1)
    alt = f"{label}, as a dot on an interval for each measure. The table below has the numbers."
    page.show(*panels.values(), caption=caption, alt=alt)
    page.table(pd.DataFrame(text), "The same estimates and intervals, in numbers.")


correlations = {name: intervals(tests[name], "rho") for name in tests}
show_intervals(
    correlations,
    "Correlation with accuracy",
    f"Each measure's correlation and its {100 - 100 * level:g}% interval. Right of the line is as its theory predicts.",
)

# %% [markdown]
# The bank score and the margin lie clear of zero on both datasets. The trace does so on MNIST only, and the norm
# shows no link on MNIST. On MNIST the margin has the largest correlation.
#
# Read Fashion-MNIST with more care. Its training is chaotic: another processor rounds differently, ends with other
# networks, and moves these correlations by about 0.1. A decision that so small a change could turn is a *close call*,
# and we will name each one. Which measure comes first on Fashion-MNIST is a close call, and so is the trace's sign.
#
# The margin's first place also rests on a choice of ours. Each training image has its own margin, and we
# [took the 10th percentile](#cohort-comparators). Here is the smallest margin instead.

# %%
smallest_margin = {}
for name in DATASETS:
    table = tables[name]
    smallest_margin[name] = spearman(table.margin_min, table.test_accuracy)
    print(f"{COHORTS[name]}:", page.number(smallest_margin[name], "+.3f"))

# %% [markdown]
# On MNIST the smallest margin shows no link at all. Our excerpt of the paper does not say which summary it used.
#
# (statistics-holm)=
# ## Many tests at once
#
# We have now looked ten times. A useless measure gets $p < 0.05$ one time in twenty, so among ten unrelated useless
# measures the chance that at least one does is 40%.
#
# To hold the chance of *any* false alarm in a *family* of $m$ tests to 5%, we could multiply every p-value by $m$.
# {cite:t}`holm1979` keeps that guarantee at less cost. Multiply the smallest by $m$, the next by $m - 1$, and so on,
# and raise any result that would fall below the one before. The paper calls the results *q-values*.


# %%
def holm(pvalues):
    pvalues = np.asarray(pvalues)
    q, highest = np.empty(len(pvalues)), 0
    for place, index in enumerate(np.argsort(pvalues)):
        highest = max(highest, (len(pvalues) - place) * pvalues[index])
        q[index] = min(highest, 1)
    return q


# %% [markdown]
# The paper declares two families. Its own hypothesis is one: the bank score on the two datasets. The eight tests of
# the comparators are the other. Here are our q-values, which agree with `stats.holm`. A measure *passes* if its
# correlation is positive and $q < 0.05$.

# %%
results = pd.DataFrame(
    {"measure": column, "dataset": name, "rho": test.rho, "p": test.p}
    for name in DATASETS
    for column, test in tests[name].items()
)
results["family"] = np.where(results.measure == "joint_bank", "joint", "comparators")
results["q"] = results.groupby("family").p.transform(holm)
results["passes"] = (results.rho > 0) & (results.q < level)
results["q_of_all"] = holm(results.p)

# %% tags=["hide-input"]
shown = results.sort_values(["family", "p"], ascending=[False, True])
shown = shown.assign(
    Measure=shown.measure.map(NAMES),
    Dataset=shown.dataset.map(COHORTS),
    Passes=shown.passes.map({True: "yes", False: "no"}),
)
page.table(
    shown[["Measure", "Dataset", "p", "q", "Passes"]].reset_index(drop=True),
    f"The tests, by family and then by p-value. To pass, q must be below {level:g}. No p-value can be less than "
    f"{1 / (n_shuffles + 1):.5f}.",
    "{:.5f}",
)

# %% [markdown]
# **The bank score passes on both datasets.** This is the paper's main result, and it holds here. One might object
# that a family of two is an easier hurdle than a family of eight. So we also corrected all ten tests as one family,
# in `q_of_all`, and the bank score still passes on both.
#
# Among the comparators, the margin passes on both datasets too. Both kinds of flatness pass on MNIST, where the norm
# fails. On Fashion-MNIST the trace fails, and whether relative flatness and the norm pass there are close calls.
#
# (statistics-paired)=
# ## Is one measure better than another?
#
# When one measure passes and another fails, it is tempting to call the first better. That does not follow: they may
# lie just either side of the line. The question is about their *difference*, so that is what we must resample. Both
# correlations come from the same networks, so we compute both on each resample and subtract. This is a *paired*
# interval.
#
# On each dataset the bank score meets four comparators, which is four chances of a false alarm. The paper therefore
# leaves out only a quarter of the usual 5%, and its intervals cover 98.75%.

# %%
flatter = -tables[dataset].hessian_trace.to_numpy()
lead = resampled - spearman(flatter[picks], accuracy[picks])
left_out = level / 4
ends = np.quantile(lead, [left_out / 2, 1 - left_out / 2])
print("Lead over the trace:", " to ".join(page.number(end, "+.2f") for end in ends))

# %% [markdown]
# The interval includes zero, so on MNIST we cannot say that the bank score beats the trace. A test's `minus` method
# gives the same interval, to within noise, and we use it for all eight comparisons.

# %%
comparators = [column for column in NAMES if column != "joint_bank"]
leads = {name: {} for name in DATASETS}
for name in DATASETS:
    bank_test = tests[name]["joint_bank"]
    for column in comparators:
        leads[name][column] = bank_test.minus(tests[name][column], 1 - left_out)

# %% tags=["hide-input"]
paired = {name: intervals(leads[name], "difference") for name in DATASETS}
show_intervals(
    paired,
    "Lead of the bank score",
    f"The bank score's correlation minus each comparator's, with paired {100 - 100 * left_out:g}% intervals. A lead is "
    "shown when its whole interval lies right of the line.",
)

# %% [markdown]
# On MNIST every interval includes zero. On Fashion-MNIST the bank score's largest lead is over the trace, and that
# interval ends so near zero that whether the lead is shown is a close call. Whether it leads relative flatness there,
# and whether it trails the margin, are also close calls, though less close. Against the norm, the interval includes
# zero.
#
# An interval that includes zero is no evidence of a tie. These intervals are about 0.6 wide, which is more than any
# of the correlations themselves. A hundred networks can separate only measures that differ greatly.
#
# (statistics-reliability)=
# ## Is the score itself sound?
#
# Two things could blur the bank score before it ever meets an accuracy. The first is the solver. A statement that it
# fails to resolve leaves [a lower and an upper score](#bank-score), so we compute the correlation with each.
#
# The second is the luck of the bank. Suppose that [the two half-banks](#bank-halves) rank the networks with
# correlation $r$. A whole bank has twice the paths and so half the noise variance, and two whole banks should agree at
# about $2r/(1 + r)$. That is the score's *reliability*, by the Spearman–Brown formula. Taking $r$ to be a rank
# correlation is our choice.

# %%
soundness = {}
for name, cohort in cohorts.items():
    table = tables[name]
    by_path = (cohort.verdicts == flatlib.Verdict.FEASIBLE).sum(axis=2)
    r = spearman(by_path[:, 0::2].sum(axis=1), by_path[:, 1::2].sum(axis=1))
    page.require(r > -0.999, "The half-banks are opposed: raise n_networks.")
    soundness[name] = {
        "Unresolved": table.unresolved.sum(),
        "Lower score": spearman(table.joint_bank, table.test_accuracy),
        "Upper score": spearman(table.joint_bank_upper, table.test_accuracy),
        "Reliability": 2 * r / (1 + r),
    }
soundness = pd.DataFrame.from_dict(soundness, "index")
caption = "The two middle columns are correlations with test accuracy."
page.table(soundness.rename(COHORTS), caption, "{:.3f}")

# %% [markdown]
# The solver resolved every statement, so the two scores are the same. The reliability is above 0.9 on both datasets,
# and it is the figure that `stats.split_reliability` gives. Noise shrinks a correlation by about the square root of
# the reliability, which here costs only a few per cent. The link is modest, and more paths would not change that.
#
# (statistics-control)=
# ## The random-label control
#
# The third cohort has MNIST's images and the same seeds and bank, but its training labels and test labels are random.
# Its networks memorise, and learn nothing about digits. Does the bank score mark them down?
#
# Subtract each seed's random-label score from its true-label score. If the labels made no difference, each result
# would be as likely negative as positive. So this time we shuffle the signs, and count as before.

# %%
both = [tables["mnist"].joint_bank, tables["random"].joint_bank]
change = (both[0] - both[1]).to_numpy()
flipped = [change @ rng.choice([-1, 1], n_networks) for _ in range(n_shuffles)]
p_flip = p_value(change.sum(), flipped)

flip = stats.sign_flip_test(change, seed=seed, permutations=n_shuffles)
mean_score = {name: table.joint_bank.mean() for name, table in tables.items()}
print(f"Mean score with true labels:   {mean_score['mnist']:.3f}")
print(f"Mean score with random labels: {mean_score['random']:.3f}")
print(f"p = {p_flip:.5f} by hand, and {flip.p:.5f} from flatlib")

# %% tags=["hide-input"]
axes = plots.panel("Each seed, twice", y=NAMES["joint_bank"], xlim=(-0.3, 1.3))
axes.set_xticks([0, 1], ["True labels", "Random labels"])
axes.plot(both, color=COLOURS["joint_bank"], linewidth=0.7, alpha=0.35)
axes.plot(np.mean(both, axis=1), "o-", color=plots.INK)
page.show(
    axes,
    caption=f"A thin line for each seed, of which {np.sum(change < 0)} rise. The thick line joins the means.",
    alt="Lines join each seed's bank score under true labels to its score under random labels.",
)

# %% [markdown]
# Most of the lines rise, and shuffled signs rule out chance. By this score, the networks that learnt nothing are the
# freer ones. The paper finds the same, and draws the lesson: the score may rank networks that learnt from the same
# labels, but it cannot be compared across tasks.
#
# The paper also asks whether the score still follows accuracy inside the random-label cohort.

# %%
control = tests["random"]["joint_bank"]
interval = f"{control.low:+.3f} to {control.high:+.3f}"
print(page.signs(f"Correlation {control.rho:+.3f} ({interval}), p = {control.p:.3f}"))

# %% [markdown]
# Under random labels the bank score shows no link to accuracy. We should not make much of that. The test labels are
# independent of everything that a network has seen, so every network has an expected accuracy of 10%, and no measure
# could predict who gets lucky. This control can catch test labels leaking into a score. It cannot tell a good measure
# from a bad one, as exercise 3 shows. If a random-label cloud leans in the opening figure, that is the luck of one
# draw of labels.
#
# (statistics-certificate)=
# ## A certificate for the chosen network
#
# Before the test data were opened, [the seal](#cohort-seal) named the network with the highest bank score. A winner
# tends to have been lucky. Its score $J_H$ on our 128 paths may overstate its score $J$ on all the paths that could
# have been drawn from the same probes. By how much?
#
# A *PAC-Bayes* bound answers this {cite:p}`mcallester1999,seeger2002,maurer2004`. It measures the gap between two
# shares by $\mathrm{kl}(a, b) = a \ln\frac{a}{b} + (1 - a) \ln\frac{1 - a}{1 - b}$, which is zero when they are equal
# and grows as they part. Draw a bank of $m$ paths. Except with a small probability $\delta$, each of $n$ networks has
#
# $$
# \mathrm{kl}(J_H, J) \le \frac{\ln n + \ln (2 \sqrt m / \delta)}{m}.
# $$
#
# The right-hand side is the *budget*, and $\ln n$ is the price of picking the winner afterwards. The smallest $J$
# within the budget is the winner's *certificate*: a promise about its score, and no relation of the solver's
# certificates. This form and $\delta = 0.025$ are our reconstruction, and they give the paper's budget of 0.0892.

# %%
n_paths, delta = cohorts["mnist"].protocol.paths, 0.025
page.require(0 < delta < 1, "delta must lie between 0 and 1.")
budget = (np.log(n_networks) + np.log(2 * np.sqrt(n_paths) / delta)) / n_paths
print(f"Budget: {budget:.4f}")


def certify(bank_score):
    shares = np.linspace(0, bank_score, 10_001)
    kl = rel_entr(bank_score, shares) + rel_entr(1 - bank_score, 1 - shares)
    return shares[kl <= budget].min()


# %% [markdown]
# Our solver is quick enough to test the promise. We score each winner on a fresh bank, eight times as large, that
# played no part in choosing it. And now that the test data are open, we can see how good a choice it was.

# %%
fresh_bank = flatlib.sample_bank(128, 10, n_paths=n_fresh_paths, seed=seed + 1)
certificate, place = {}, {}
for name in DATASETS:
    cohort, table, split = cohorts[name], tables[name], cohorts[name].split
    freest = (
        table.joint_bank.idxmax()
    )  # in a tie the seal chooses none, and we take the first
    winner, model = table.loc[freest], cohort.model(freest)
    images = split.child_inputs, split.child_labels
    images += split.anchor_inputs, split.probe_inputs
    fresh = flatlib.score_model(model, *images, bank=fresh_bank)
    won = winner.joint_bank
    certificate[name] = {"score": won, "lower": certify(won), "fresh": fresh.score}
    place[name] = 1 + np.sum(table.test_accuracy > winner.test_accuracy)

# %% tags=["hide-input"]
winners = pd.DataFrame(certificate).T.assign(place=place)
headings = ["Our bank", "Certificate", "Fresh bank", "Place by accuracy"]
page.table(
    winners.rename(COHORTS).set_axis(headings, axis=1),
    f"The network that the seal chose. Its place is among {n_networks}, counting from the most accurate.",
    "{:.3f}",
)
panels = plots.pair(NAMES["joint_bank"], "Test accuracy (%)", size=(3.6, 2.5))
for name, axes in panels.items():
    dots = tables[name][["joint_bank", "test_accuracy"]].to_numpy() * [1, 100]
    axes.plot(*dots.T, "o", color=COLOURS["joint_bank"], alpha=0.7, mew=0)
    axes.plot(*dots[dots[:, 0].argmax()], "o", ms=11, mfc="none", color=plots.INK)
page.show(
    *panels.values(),
    caption="The ring marks the network that the seal chose.",
    alt="Test accuracy against the bank score. The ringed network is the one furthest to the right.",
)

# %% [markdown]
# The promise is kept. `stats.pac_bayes` also gives these certificates, and on the fresh bank both winners score well
# above them.
#
# But look at the rings. **On MNIST the freest network comes about 80th of 100 in test accuracy.** (Rounding decides
# between 80th and 82nd.) Picking a network at random would usually have done better. On Fashion-MNIST the choice of
# winner is itself a close call, so another run may put that ring somewhere quite different.
#
# The paper is not contradicted. Its certificate is about surviving random demands, and it says that accuracy is
# another matter. One pick is also only one draw, and the next chapter [tries more](#holds-up-gain). Still, this is
# what a modest correlation means in practice: it describes the cloud, and promises little about any one dot.
#
# (statistics-published)=
# ## Beside the published figures
#
# We worked from an excerpt of the paper, which gives some results only in words. It says that a smaller norm passes,
# but does not name a dataset, so we read that as both. The paper's first version {cite:p}`bennett2026first` gives more
# numbers for the same seeds. It scored one probe at a time and had no joint bank, so its score is only a relative of
# ours.

# %% tags=["hide-input"]
rho, q, passes = (
    results.pivot(index="measure", columns="dataset", values=column)
    for column in ("rho", "q", "passes")
)
by_cohort = pd.concat(tables).groupby(level=0)
accuracies = by_cohort.test_accuracy


def ours(values, form):
    return " / ".join(page.number(values[name], form) for name in DATASETS)


comparison = [
    ("Mean test accuracy", "0.7625 / 0.7311 †", ours(accuracies.mean(), ".4f")),
    ("Its standard deviation", "0.017 / 0.012 †", ours(accuracies.std(), ".3f")),
    ("Networks that fit", "99 / 100 †", ours(by_cohort.fitted.sum(), "d")),
    ("Bank score", "+0.374 / +0.384 †", ours(rho.T.joint_bank, "+.3f")),
    ("Trace, not negated", "−0.226 / −0.241 †", ours(-rho.T.hessian_trace, "+.3f")),
    ("Smaller norm", "positive", ours(rho.T.parameter_norm, "+.3f")),
    ("Reliability", "0.940 / 0.956", ours(soundness.Reliability, ".3f")),
    ("Mean score, true labels", "0.287", f"{mean_score['mnist']:.3f}"),
    ("Mean score, random labels", "0.420", f"{mean_score['random']:.3f}"),
    ("True minus random", "−0.134", f"{flip.mean:+.3f}"),
    ("Bank score, random labels", "+0.058", f"{control.rho:+.3f}"),
    ("Its interval", "−0.146 to +0.263", interval),
]
page.table(
    pd.DataFrame(comparison, columns=["Result", "Published", "Ours"]),
    "A row named after a measure gives its correlation with accuracy. A pair is MNIST / Fashion-MNIST, and † marks a "
    "figure from the first version.",
)

# %% [markdown]
# Most rows agree closely, and two do not. The first version found that sharper networks do worse on both datasets. We
# find much the same on MNIST, but no link with the trace on Fashion-MNIST. And the norm, which passes in the paper,
# tells us nothing on MNIST. That may be the luck of our sample, for
# [other samples side with the paper](#holds-up-resamples).
#
# The paper also reports that the margin comes first on both datasets, and that on Fashion-MNIST the bank score is
# shown to lead both kinds of flatness. We confirm the margin on MNIST, and the rest are among our close calls. A
# mismatch need not mean that either study is wrong. Our bank is another draw, and the exact forms of the comparators
# are our own.
#
# ## A real link, and a loose one
#
# So can a number computed without test data tell us which network will do better? A little. Among networks that differ
# only in their seed, the freer ones tend to be more accurate, on both datasets, and chance does not explain it. The
# same is true of our version of the margin, which is far cheaper to compute. The link is too loose to guarantee a good
# network, and a hundred networks are too few to say which measure is best.
#
# Every interval here resamples networks and nothing else. It holds fixed one set of 250 training images, one
# architecture and one way of training. Nor is a correlation a cause: the bank score may follow accuracy only because
# both follow something simpler. The next chapter tries other samples and simpler rivals, and asks:
# [does it hold up?](holds_up.py)
#
# ## Exercises
#
# **1.** A colleague tries 20 measures that are pure noise and reports the best. How often does it have $p < 0.05$? How
# often does it survive Holm's correction? Reuse the shuffles, which are the correlations that noise gives.

# %% [markdown] tags=["solution"]
# The best of twenty looks like a finding about two times in three, as $1 - 0.95^{20} = 0.64$ predicts. Holm's
# correction brings that back to about one time in twenty.

# %% tags=["solution"]
noise_p = rankdata(-abs(shuffled).round(12), method="max") / len(shuffled)
studies = rng.choice(noise_p, size=(5000, 20))
alarms = np.mean(studies.min(axis=1) < level)
corrected = np.mean([holm(study).min() < level for study in studies])
print(f"False alarms: {alarms:.1%} before the correction, {corrected:.1%} after")

# %% [markdown]
# **2.** Suppose that we had trained only twelve MNIST networks. Draw many cohorts of twelve from ours. How far does the
# bank score's correlation wander, and how often does it have the wrong sign?

# %% [markdown] tags=["solution"]
# It wanders over half of its whole range, and about one small cohort in seven gets the sign wrong. The spread falls
# only as the square root of the number of networks, so halving an interval takes four times as many.

# %% tags=["solution"]
twelve = rng.integers(n_networks, size=(5000, 12))
small = spearman(score[twelve], accuracy[twelve])
middle, wrong = np.quantile(small, [0.025, 0.975]), np.mean(small * observed < 0)
print("Middle 95%:", " to ".join(map(page.number, middle)))
print(f"Wrong sign: {wrong:.0%}")

# %% [markdown]
# **3.** Could a better measure do better under random labels? The cohort stores each network's predictions on the 32
# anchors, which it never trained on. Give those images random labels 200 times, and find each measure's mean
# correlation with accuracy on them.

# %% [markdown] tags=["solution"]
# No. Every measure's mean correlation is close to zero, so the outcome is built into the control. Single draws scatter
# by about 0.1, which is the scale on which to read our correlation and the paper's.

# %% tags=["solution"]
guesses = cohorts["random"].anchor_predictions
luck = [np.mean(guesses == rng.integers(10, size=32), axis=1) for _ in range(200)]
redrawn = pd.DataFrame(
    {key: spearman(sign * tables["random"][key], luck) for key, sign in SIGNS.items()}
)
summary = redrawn.agg(["mean", "std"]).T.rename(NAMES)
page.table(summary, "Correlations with accuracy over redrawn labels.", "{:.2f}")

# %% tags=["checks"]
example = tests[dataset][measure]
gap = example.minus(tests[dataset]["hessian_trace"], 1 - left_out)
same_p = abs(example.p - p) < 6 * np.sqrt(max(p, example.p) / n_shuffles)
same_ends = np.isclose([example.low, example.high], [low, high], atol=0.03)
page.check("The five networks point one way", r_few * observed < 0)
page.check("Plenty of the deals do as well", p_few > 0.25)
page.check("Fewer than one shuffle in a thousand leans as far", p < 0.001)
page.check("from faint to fairly strong", [0 < low < 0.2, 0.45 < high < 0.7])
page.check("You win about three bets in five", 0.55 < win_rate < 0.65)
page.check("agrees with our p-value and interval", [same_p, *same_ends])
page.check("we cannot say that the bank score beats the trace", ends[0] <= 0)
page.check("gives the same interval", abs(ends - [gap.low, gap.high]) < 0.05)
page.check("The best of twenty looks like a finding about two", 0.6 < alarms < 0.7)
page.check("back to about one time in twenty", 0.035 < corrected < 0.065)
page.check("It wanders over half of its whole range", 0.9 < np.ptp(middle) < 1.25)
page.check("one small cohort in seven gets the sign wrong", 0.12 < wrong < 0.17)
page.check("Every measure's mean correlation is close to", abs(redrawn.mean()) < 0.04)
page.check("Single draws scatter by about 0.1", abs(redrawn.std() - 0.1) < 0.04)

# %% tags=["checks"]
clear = pd.DataFrame({name: correlations[name].low > 0 for name in DATASETS})
best_two = ["joint_bank", "spectral_margin"]
flatness = ["hessian_trace", "relative_flatness"]
first, norm = rho.idxmax(), tests["mnist"]["parameter_norm"]
together = results.query("measure == 'joint_bank'").q_of_all < level
same_q = np.isclose(results.q, results.groupby("family").p.transform(stats.holm))
page.check("The bank score and the margin lie clear of zero", clear.loc[best_two])
page.check("The trace does so on MNIST only", clear.T.hessian_trace == [True, False])
page.check("the norm shows no link on MNIST", norm.low < 0 < norm.high)
page.check("On MNIST the margin has the largest", first.mnist == "spectral_margin")
page.check("the smallest margin shows no link", abs(smallest_margin["mnist"]) < 0.1)
page.check("our q-values, which agree with stats.holm", same_q)
page.check("The bank score passes on both datasets", passes.T.joint_bank)
page.check("the bank score still passes on both", together)
page.check("the margin passes on both datasets too", passes.T.spectral_margin)
page.check("Both kinds of flatness pass on MNIST", passes.mnist[flatness])
page.check("where the norm fails", not passes.mnist.parameter_norm)
page.check("On Fashion-MNIST the trace fails", not passes.fashion.hessian_trace)

# %% tags=["checks"]
gaps = pd.concat(paired)
ahead, behind = (gaps.low > 0).unstack(0), (gaps.high < 0).unstack(0)
mean_width = np.mean(gaps.high - gaps.low)
largest_lead = paired["fashion"].difference.idxmax()
trace = tests["fashion"]["hessian_trace"]
reliability = soundness.Reliability
library = [stats.split_reliability(cohort.verdicts) for cohort in cohorts.values()]
page.check("On MNIST every interval includes zero", ~(ahead.mnist | behind.mnist))
with_norm = paired["fashion"].loc["parameter_norm"]
page.check("Against the norm, the interval", with_norm.low < 0 < with_norm.high)
page.check("largest lead is over the trace", largest_lead == "hessian_trace")
page.check("interval ends so near zero", abs(gaps.low.fashion.hessian_trace) < 0.2)
page.check("intervals are about 0.6 wide", 0.52 < mean_width < 0.68)
page.check("The solver resolved every statement", soundness.Unresolved == 0)
page.check("The reliability is above 0.9 on both", reliability[list(DATASETS)] > 0.9)
page.check("that stats.split_reliability gives", np.isclose(reliability, library))
page.check("We find much the same on MNIST", 0.15 < rho.mnist.hessian_trace < 0.3)
page.check("no link with the trace on Fashion-MNIST", trace.low < 0 < trace.high)

# %% tags=["checks"]
bound = {"n_paths": n_paths, "n_networks": n_networks, "delta": delta}
bounds = [stats.pac_bayes(won, **bound).lower for won in winners.score]
page.check("Most of the lines rise", np.mean(change < 0) > 0.5)
page.check("shuffled signs rule out chance", max(p_flip, flip.p) < level)
page.check("networks that learnt nothing are the freer ones", flip.mean < 0)
page.check("Under random labels the bank score shows no link", control.p >= level)
page.check("they give the paper's budget of 0.0892", round(budget, 4) == 0.0892)
page.check("stats.pac_bayes also gives", abs(winners.lower - bounds) < 0.001)
page.check("both winners score well above them", winners.fresh > winners.lower + 0.05)
page.check("the freest network comes about 80th of 100", 77 <= place["mnist"] <= 83)

# %% tags=["remove-cell"]
# Each tolerance follows the spread under other rounding, which is wide wherever training is chaotic.
for name, tolerance in {"mnist": 0.006, "fashion": 0.28, "random": 0.21}.items():
    page.record(tolerance, **{f"correlations_{name}": correlations[name].T.to_dict()})
for name, tolerance in {"mnist": 0.012, "fashion": 0.4}.items():
    page.record(tolerance, **{f"paired_{name}": paired[name].T.to_dict()})
page.record(0.19, main_correlations=rho.loc[best_two].to_dict())
page.record(0.33, smallest_margin_rho=smallest_margin)
page.record(0.012, mean_joint_bank=mean_score, natural_minus_random=flip.mean)
page.record(0.04, reliability=reliability.to_dict())
page.record(0.08, certificate=certificate)
page.record(0.006, certificate_mnist=certificate["mnist"])
page.record(4, selected_place_mnist=place["mnist"])
page.record(0.02, redrawn_label_mean_rho=redrawn.mean().to_dict())
page.record(0.025, q=q.loc[["joint_bank"]].to_dict(), small_q=[*q.fashion[best_two]])
page.record(0.2, q_comparators_mnist=q.mnist.drop("joint_bank").to_dict())
# None of these may reach the level.
page.record(0.015, q_passing_mnist=[*q.mnist.drop("parameter_norm")])
page.record_close_calls(q_comparators_fashion=q.fashion.drop("joint_bank").to_dict())
page.record_p(1, random_label_p=control.p)
page.record_p(0, natural_minus_random_p=flip.p)
page.record(
    1e-9,
    n_networks=n_networks,
    family_sizes=results.family.value_counts().to_dict(),
    pac_bayes_budget=budget,
    unresolved=soundness.Unresolved.to_dict(),
    upper_minus_lower_rho=dict(soundness["Upper score"] - soundness["Lower score"]),
)

# %% tags=["remove-cell"]
close = {}


def firm(key, decisions, close_calls):
    close[f"{key}_fashion"] = decisions.fashion[close_calls].to_dict()
    settled = decisions.fashion.drop(close_calls).to_dict()
    return {"mnist": decisions.mnist.to_dict(), "fashion": settled}


page.record(
    passes=firm("passes", passes, ["relative_flatness", "parameter_norm"]),
    positive=firm("positive", rho > 0, ["hessian_trace"]),
    bank_leads=firm("bank_leads", ahead, flatness),
    bank_trails=firm("bank_trails", behind, ["spectral_margin"]),
    largest_mnist=first.mnist,
    passes_in_one_family=together.all(),
    random_labels_freer=flip.mean < 0 and flip.p < level,
    random_labels_linked=control.p < level,
    certificates_kept=dict(winners.fresh >= winners.lower),
)
page.record_close_calls(**close, largest_fashion=first.fashion, selected_place=place)
