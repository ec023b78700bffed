# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The bank
#
# How much more could a trained network be asked to believe? We freeze its features and hold it to what it has learnt.
# Then we show it new images with made-up labels, one after another, until no head can meet them all. Such a run of
# demands is a *path*, and that is where it dies.

# %%
import warnings
from dataclasses import astuple

import numpy as np
import pandas as pd
import pulp
from scipy.spatial.distance import pdist

import flatlib
from flatlib import Bank, Verdict, check_feasible, data, page, plots, score_bank
from flatlib.widgets.path import path_figure

page.setup()
warnings.simplefilter("ignore", flatlib.SaturationWarning)  # a score of 0 is a result

# %% tags=["parameters"]
n_networks = 100  # in each cohort; 10 is much quicker to train
dataset = "mnist"  # the cohort that we look into: "mnist", "fashion" or "random"
seed = 0  # the network that we follow by hand
conditions = [1, 1000, 100_000]  # how unevenly we stretch its features
n_repaired = 50  # the most networks of a dataset to rescore in the anchor audit

# %% tags=["hide-input"]
for name, value in [("n_networks", n_networks), ("n_repaired", n_repaired)]:
    allowed = isinstance(value, int) and 2 <= value <= 5000
    page.require(allowed, f"{name} must be a whole number from 2 to 5000.")
allowed = isinstance(seed, int) and 0 <= seed < n_networks
page.require(allowed, f"seed must be a whole number from 0 to {n_networks - 1}.")
allowed = np.ndim(conditions) == 1 and [1 <= each <= 1e15 for each in conditions]
page.require(allowed, "conditions must be a list of numbers from 1 to 1e15.")
page.require(dataset in [*plots.COHORTS], "dataset must be mnist, fashion or random.")

# %%
cohorts = {name: flatlib.cached_cohort(name, n_networks) for name in plots.COHORTS}
cohort, names = cohorts[dataset], data.CLASS_NAMES[dataset]
path_figure(cohort, seed)

# %% [markdown]
# Most of the demanded labels are plainly wrong, yet a new head can often absorb a few of them before the path dies.
# Change the network, and the same path may die elsewhere. The share of blocks that are blue in the second panel is
# the *joint bank score* of {cite:t}`bennett2026flat`. It is the paper's measure of how much freedom a network has
# left, and this chapter builds it by hand.
#
# (bank-base)=
# ## What the network must keep
#
# Freedom is measured from a starting commitment, the *base*. It has two parts. The 250 child inputs, on which the
# network was trained, keep their labels. The 32 [anchors](#cohort-split) keep the labels that this network predicts
# for them, right or wrong. That holds a new head to a little of the network's own behaviour on unseen images.


# %%
def frozen(cohort, seed):
    """One network's base features, base labels and probe features."""
    model, split = cohort.model(seed), cohort.split
    images = np.vstack([split.child_inputs, split.anchor_inputs])
    labels = np.concatenate([split.child_labels, cohort.anchor_predictions[seed]])
    probes = flatlib.head_features(model, split.probe_inputs)
    return flatlib.head_features(model, images), labels, probes


model, split, bank = cohort.model(seed), cohort.split, cohort.bank
base_features, base_labels, probe_features = frozen(cohort, seed)

# %% [markdown]
# From here on the network is just these arrays, with eight features for each image. We set its own head aside. If
# that head fitted the training images, it is a witness for the base, so the base alone is feasible.
#
# (bank-paths)=
# ## Paths and prefixes
#
# [Weakness](weakness.py) counts every way to add to a commitment. With 128 probes and ten classes there are far too
# many to count, so the paper samples them. A *path* is 16 probes, each with a label drawn uniformly at random.
#
# A path's first 2, 4, 8 and 16 demands, its *prefixes*, make four *statements*. Unlike those of the guessing game,
# these may turn out to be impossible. The length of a prefix is its *order*. The *bank* is 128 paths, and so 512
# statements.


# %%
def statement(path, order):
    """The base, followed by the first demands of one path."""
    probes, labels = bank.probes[path, :order], bank.labels[path, :order]
    features = np.vstack([base_features, probe_features[probes]])
    return features, np.concatenate([base_labels, labels])


# %% [markdown]
# Every network faces the same bank. The demands are images and labels, which all networks share, and each network
# reads them through its own features. The bank's seed is our choice, and so is the rule that no probe appears twice
# in a path.
#
# (bank-statement)=
# ## One statement in PuLP
#
# This is the program of the [feasibility chapter](#feasibility-example), grown up. The head has a row for each of ten
# classes, and each image's label must beat nine rivals. We make one change, which is kinder to the solver: keep every
# entry of the head within $[-1, 1]$, and make the smallest lead as large as possible. Any positive margin is as good
# as any other, so the statement is feasible exactly when that best lead is above zero.


# %%
def best_lead(features, labels):
    problem = pulp.LpProblem("statement", pulp.LpMaximize)
    entries = [problem.add_variable(f"entry{j}", -1, 1) for j in range(90)]
    head = np.reshape(entries, (10, 9)).tolist()  # a row: 8 weights and a bias
    lead = problem.add_variable("lead")
    problem += lead
    for phi, label in zip(features.tolist(), labels, strict=True):
        scores = [pulp.lpDot(row, [*phi, 1]) for row in head]
        for rival in set(range(10)) - {label}:
            problem += scores[label] - scores[rival] >= lead
    problem.solve(pulp.HiGHS(msg=False))
    return lead.value()


# %% [markdown]
# `cached_cohort` has already judged every statement, and stored its verdicts in the cache. For an example we take the
# first path that survives order 2 and dies by order 4.

# %%
stored = cohort.verdicts[seed]  # a row for each path, a column for each order
dies_early = (stored[:, 0] == Verdict.FEASIBLE) & (stored[:, 1] == Verdict.INFEASIBLE)
path = dies_early.argmax()

leads = [best_lead(*statement(path, order)) for order in (2, 4)]
print(f"Best leads on path {path}:", *[page.number(lead, ".4f") for lead in leads])

# %% [markdown]
# At order 2 the best lead is small but positive. At order 4 it is zero, which the head of all zeros achieves by tying
# everywhere. So PuLP agrees with both stored verdicts. Each has evidence that we can look at.
#
# (bank-certificates)=
# ## A witness and a conflict
#
# At order 2, `check_feasible` returns a witness. We put it on top of the frozen features and see what it predicts.


# %%
def predict(head, features):
    W, b = head
    return (features @ W.T + b).argmax(axis=1)


own_head = [parameter.detach().numpy() for parameter in model[-1].parameters()]
features, labels = statement(path, 2)
witness = check_feasible(features, labels, n_classes=10).head
if witness:
    met = predict(witness, features) == labels
    moved = predict(witness, probe_features) != predict(own_head, probe_features)
    print(f"Labels met: {met.sum()} of {len(met)}")
    print(f"Probes whose prediction changed: {moved.sum()} of {len(moved)}")

# %% [markdown]
# The witness keeps every base label and gives both probes theirs. It also changes its mind about many probes that we
# never mentioned. Nothing asks a witness to be a good classifier. It only has to exist.
#
# At order 4 there is a conflict instead. On the line, a conflict meant that an average of one class's points landed
# on an average of the other's. The same can happen with eight features, and checking it takes no solver.

# %%
features, labels = statement(path, 4)
conflict = check_feasible(features, labels).conflict
shares = {}  # for each class in the conflict, the weight on each image
if conflict:
    weights = np.bincount(conflict.inputs, conflict.weights, len(labels))
    for label in np.unique(labels[conflict.inputs]):
        shares[label] = weights * (labels == label) / weights[labels == label].sum()
averages = {label: share @ features for label, share in shares.items()}

# %% tags=["hide-input"]
probe_images = split.probe_inputs[bank.probes[path]]
images = np.vstack([split.child_inputs, split.anchor_inputs, probe_images])
panels, bars = [], plots.panel("The averages", "Feature", "Value", size=(3.6, 2.2))
bars.set_prop_cycle(color=[plots.GREEN, plots.PINK, plots.SKY, plots.GOLD])
for i, (label, share) in enumerate(shares.items()):
    rows = np.argsort(-share)[: np.count_nonzero(share)]
    frames = np.where(rows < len(base_labels), plots.GREY, plots.ORANGE)
    captions = [f"{weight:.1%}" for weight in share[rows]]
    title, width = f"Must be “{names[label]}”", 0.8 / len(shares)
    panels.append(plots.images(images[rows], captions, title, colours=frames))
    bars.bar(np.arange(8) + 0.8 + i * width, averages[label], width, label=title)
    bars.legend(ncols=2, loc="upper center")
bars.set(ymargin=0.35, xticks=range(1, 9))
page.show(
    *panels,
    bars,
    caption=f"A conflict in path {path}. Under each image is its weight in its class's average. Probes have orange "
    "frames, and images of the base have grey ones.",
    alt="Small groups of images with different required labels, and bars that compare the groups' average features.",
)

# %% [markdown]
# The two groups have the same average features, bar for bar. A head that gives the first group its label prefers that
# label at their average. A head that gives the second group its label prefers that one, at the very same point. No
# head can do both. The images differ, but this network's features have lost the difference that the demands need.
#
# The live figure shows a conflict wherever a path dies. Look there for one that needs more than two classes.
#
# (bank-score)=
# ## All 512
#
# A statement *survives* if it is feasible together with the base. The joint bank score of a bank $H$ is
#
# $$ J_H = \frac{\text{statements that survive}}{\text{statements in the bank}}. $$
#
# We need not solve them all. A conflict in a prefix is still there in every longer one, so we can leave a path as
# soon as it dies.


# %%
def judge(stop_early):
    verdicts = np.full(stored.shape, Verdict.INFEASIBLE)
    for path in range(len(bank.probes)):
        for level, order in enumerate(bank.orders):
            verdicts[path, level] = check_feasible(*statement(path, order)).verdict
            if stop_early and verdicts[path, level] == Verdict.INFEASIBLE:
                break
    return verdicts


verdicts, exhaustive = judge(stop_early=True), judge(stop_early=False)
result = score_bank(base_features, base_labels, probe_features, bank)
print(f"By hand: {np.mean(verdicts == Verdict.FEASIBLE):.3f}")
print(f"By score_bank: {result.score:.3f}")
print(f"Verdicts changed by stopping early: {np.sum(verdicts != exhaustive)}")

# %% [markdown]
# Our loop, `score_bank` and the stored study agree on every verdict, and stopping early changes none.
#
# How far can we trust them? Each verdict *follows from* a certificate that `score_bank` checks as it runs. A conflict
# is checked to within the [resolution](#feasibility-verdicts) of $10^{-7}$, one part in 10 million. Prefixes share
# certificates: one witness settles every shorter prefix, and one conflict every longer one. No certificate is stored.
# The study keeps only the verdicts, so to see the evidence we must solve again, as we did above.
#
# A statement with no certificate would be unresolved. Counting it as infeasible would give a *lower score*, and
# counting it as feasible an *upper score*. Here are all three cohorts.

# %%
scores = pd.DataFrame({name: cohorts[name].table.joint_bank for name in cohorts})
judged = {name: each.verdicts for name, each in cohorts.items()}
unresolved = {name: np.sum(judged[name] == Verdict.UNRESOLVED) for name in cohorts}

# %% tags=["hide-input"]
summary = scores.agg(["min", "mean", "max"]).T.assign(unresolved=unresolved)
summary.columns = ["Lowest", "Mean", "Highest", "Unresolved"]
page.table(
    summary.rename(index=plots.COHORTS),
    f"Joint bank scores, and how many of each cohort's {judged[dataset].size:,} statements are unresolved.",
    "{:.3f}",
)

# %% [markdown]
# No statement is unresolved. And the score tells apart networks that training error could not: on either dataset,
# the highest is more than twice the lowest.
#
# The last row is a warning. The networks that memorised random labels are the freest on average, though they have
# learnt nothing that could generalise. So a high score is no mark of quality across tasks, as the paper also says.
# Its claim is about networks within one cohort.
#
# (bank-survival)=
# ## Survival by order
#
# The score is the plain average of four survival rates, one for each order. They do not contribute equally.

# %%
alive = {name: judged[name] == Verdict.FEASIBLE for name in cohorts}
survival = {name: alive[name].mean(axis=(0, 1)) for name in cohorts}

every_order = Bank(bank.probes, bank.labels, range(1, 17), n_classes=10)
stepwise = score_bank(base_features, base_labels, probe_features, every_order)
by_order = np.mean(stepwise.verdicts == Verdict.FEASIBLE, axis=0)

# %% tags=["hide-input"]
axis = {"x": "Order", "y": "Share of paths alive", "ylim": (-0.03, 1)}
within = plots.panel(plots.COHORTS[dataset], xticks=[1, *bank.orders], **axis)
within.plot(
    bank.orders, alive[dataset].mean(1).T, color=plots.GREY, lw=0.5, alpha=0.4
)
within.plot(every_order.orders, by_order, ".-", label=f"Network {seed}")
between = plots.panel("Each cohort's mean", xticks=bank.orders, **axis)
for name, style in zip(cohorts, ["o-", "s--", "^:"], strict=True):
    between.plot(bank.orders, survival[name], style, label=plots.COHORTS[name])
within.legend(), between.legend()
page.show(
    within,
    between,
    caption="Grey lines are single networks at the bank's four orders. The one we follow is judged at every order.",
    alt="Survival falls steeply with the number of demands, and is near zero by sixteen in every cohort.",
)

# %% [markdown]
# Our network can usually meet a single made-up label. After that, survival falls fast, and hardly any path reaches
# order 16 in any cohort. The two lowest orders supply over four-fifths of the score. The paper chose the orders and
# their equal weights in advance, and we keep them.
#
# (bank-invariance)=
# ## A score that rescaling cannot move
#
# [Rescaling](rescaling.py) changed the Hessian trace and left the network's predictions alone. The bank passes a
# stronger test. Replace the features $\varphi$ by $M\varphi + t$, for any invertible matrix $M$ and any shift $t$: an
# *affine map*. Then the head $(WM^{-1},\; b - WM^{-1}t)$ gives exactly the class scores that $(W, b)$ gave before.
# Every witness carries over, in both directions, so no verdict can change.
#
# That is a proof about exact numbers. To test our arithmetic, we use maps that stretch one direction far more than
# another. The ratio of the two stretches is the map's *condition number*.

# %%
rng = np.random.default_rng(0)


def affine(condition):
    left, right = (np.linalg.qr(rng.normal(size=(8, 8))).Q for _ in range(2))
    M, t = left * np.geomspace(1, condition, 8) @ right, rng.normal(size=8)
    return lambda features: features @ M.T + t


def rescore(change):
    base, probes = change(base_features), change(probe_features)
    return score_bank(base, base_labels, probes, bank)


mapped = {f"Affine, condition {c:,}": rescore(affine(c)) for c in conditions}

# %% [markdown]
# We add the rescaling that broke the trace. And to be sure that the test can fail, we try two changes that the proof
# does not cover: squaring each feature, and dropping the widest one, which varies most.

# %%
rescaled = flatlib.rescale(model, beta=20, gamma=0.05)
mapped["Rescaled"] = flatlib.score_model(rescaled, *astuple(split), bank=bank)

widest = base_features.std(axis=0).argmax()
others = {
    "Each feature squared": rescore(np.square),
    "One feature dropped": rescore(lambda phi: np.delete(phi, widest, axis=1)),
}

# %% tags=["hide-input"]
outcomes = {"No change": result, **mapped, **others}
rows = [(o.score, np.sum(o.verdicts != result.verdicts)) for o in outcomes.values()]
effects = pd.DataFrame(rows, index=list(outcomes), columns=["Score", "Flips"])
caption = f"Network {seed} after each change, and how many of its {stored.size} verdicts flip."
page.table(effects, caption, "{:.3f}")

# %% [markdown]
# The affine maps and the rescaling flip no verdict. The other two changes flip dozens. Flips in opposite directions
# can cancel in the score, which is why we count them. Without its widest feature, no statement survives for this
# network. So the bank ignores the coordinates of the features, and responds to what a head can do with them.
#
# That is not the same as depending only on the network's predictions, since two networks can give the same outputs
# from different features. We [return to that](#holds-up-silent).
#
# (bank-halves)=
# ## Is one bank enough?
#
# The paths are a random sample, and another sample would give other scores. If that noise were as large as the
# differences between networks, a ranking by $J_H$ would mean little. The paper's check is to score the odd and the
# even paths separately. These *half-banks* are independent draws, so they will rank the networks alike only if the
# networks really differ.

# %%
halves = {}
for name in cohorts:
    by_path = alive[name].mean(axis=2)  # a row for each network
    even, odd = by_path[:, 0::2].mean(axis=1), by_path[:, 1::2].mean(axis=1)
    halves[name] = pd.DataFrame({"Even paths": even, "Odd paths": odd})
half_correlation = pd.Series({name: halves[name].corr().iat[0, 1] for name in halves})


# %% tags=["hide-input"]
def compare(pairs):
    panels = plots.pair(*pairs["mnist"].columns, size=(3.3, 3.1))
    for name, axes in panels.items():
        axes.axline((0, 0), slope=1, color=plots.GREY, linewidth=0.8)
        axes.plot(*pairs[name].to_numpy().T, "o", alpha=0.7, mew=0)
    page.show(
        *panels.values(),
        caption=f"Two scores for each of {len(pairs['mnist'])} networks. On the grey line they are equal.",
        alt="On both datasets the two scores rise together along a narrow band.",
    )


compare(halves)
shown = half_correlation.to_frame("Correlation").rename(index=plots.COHORTS)
page.table(shown, "How well the two half-banks agree.", "{:.2f}")

# %% [markdown]
# On both datasets the two halves rise and fall together, so most of the spread between networks is more than the luck
# of the paths. A cloud can sit off the line, because one half may happen to hold easier paths. That moves all
# networks alike. Both halves draw on the same probes, so this check says nothing about the luck of those images.
#
# (bank-anchors)=
# ## The anchor audit
#
# Is $J_H$ weakness, then? The case for weakness compares policies that are correct for
# [one common task](#weakness-common-task). Here a network's policy is its base, which includes its own anchor labels.
# If two networks give one anchor different labels, nothing can meet both bases, because one image would need two
# labels. So they have no task in common.
#
# The paper states this condition, and notes that checking it needs each network's anchor labels. Our study keeps
# them. For each pair of networks, we count the anchors on which they differ.

# %%
says = {name: each.anchor_predictions for name, each in cohorts.items()}
disputes = {name: pdist(says[name], "hamming") * data.N_ANCHORS for name in cohorts}
agreeing = {name: np.sum(disputes[name] == 0) for name in cohorts}
unanimous = {name: (says[name] == says[name][0]).all(axis=0) for name in cohorts}

# %% tags=["hide-input"]
audit = {
    "Pairs in full agreement": agreeing,
    "Median anchors in dispute": {
        name: np.median(disputes[name]) for name in cohorts
    },
    "Anchors that none dispute": {name: unanimous[name].sum() for name in cohorts},
}
page.table(
    pd.DataFrame(audit).rename(index=plots.COHORTS),
    f"The {data.N_ANCHORS} anchors, over the {len(disputes[dataset]):,} pairs of networks in each cohort.",
)
votes = [pd.Series(column).value_counts()[:2] for column in says[dataset].T]
disputed = np.argsort([tally.max() for tally in votes], kind="stable")[:5]
captions = [
    "\n".join(f"“{names[c]}” ×{n}" for c, n in votes[i].items()) for i in disputed
]
page.show(
    plots.images(
        split.anchor_inputs[disputed], captions, "The most disputed anchors"
    ),
    caption="Under each image are its most popular labels, with the number of networks that give each.",
    alt="Five images on which the networks' votes are split.",
)

# %% [markdown]
# Fewer than one pair in a hundred agrees on every anchor, so no cohort has a common task. That is hardly surprising.
# These networks misread many new images, and as the split votes show, they do not all make the same mistakes.
#
# Does the disagreement matter to the score? We can repair it. Give every network the same anchor labels, the most
# popular ones in its cohort, and score it again. To save time we take the first `n_repaired` networks.


# %%
def with_common_anchors(name, seed):
    base, labels, probes = frozen(cohorts[name], seed)
    common = [np.bincount(column).argmax() for column in says[name].T]
    labels[-len(common) :] = common
    return score_bank(base, labels, probes, bank).score


repairs, drop, swapped = {}, {}, {}
for name in plots.DATASETS:
    own = scores[name].to_numpy()[:n_repaired]
    seeds = page.progress(range(len(own)), plots.COHORTS[name])
    new = np.array([with_common_anchors(name, each) for each in seeds])
    repairs[name] = pd.DataFrame({"Own anchor labels": own, "Common labels": new})
    i, j = np.triu_indices(len(own), 1)  # every pair of networks
    swapped[name] = np.mean((own[i] - own[j]) * (new[i] - new[j]) < 0)
    drop[name] = np.median(own - new)

# %% tags=["hide-input"]
compare(repairs)
shown = pd.DataFrame({"Median drop": drop, "Pairs that swap places": swapped})
formats = {"Median drop": "{:.3f}", "Pairs that swap places": "{:.0%}"}
page.table(shown.rename(index=plots.COHORTS), "What the repair changes.", formats)

# %% [markdown]
# The repair changes little. The typical score drops slightly, since each network is now held to some labels that
# were not its own, and the great majority of pairs keep their order. The exceptions lie along the bottom: a few
# networks cannot carry the common labels at all, and fall to zero.
#
# ## So what is the score?
#
# It is the share of a fixed list of made-up demands that some head could meet, on top of what the network has learnt.
# It needs no true labels beyond the training set, and rescaling cannot move it.
#
# It is not weakness in the formal sense, because the networks share no task. The paper is careful to say as much. The
# repair suggests that this gap matters more to the theory than to the ranking. Either way, no theorem tells us that
# a network with a higher score is more accurate. That has to be measured, in [the next chapter](stats.py).
#
# ## Exercises
#
# **1.** How many of the 512 statements did our loop solve when it stopped early? Work it out from the verdicts alone.

# %% [markdown] tags=["solution"]
# Every path is tried at order 2, and each later order is tried only if the one before was not infeasible. That comes
# to about half of the bank. The less free a network is, the cheaper it is to score.

# %% tags=["solution"]
n_solved = len(verdicts) + np.sum(verdicts[:, :-1] != Verdict.INFEASIBLE)
print(f"Solved: {n_solved} of {verdicts.size}")

# %% [markdown]
# **2.** The bank's labels are uniform, but real future demands are not. Keep the probes, and demand instead the
# labels that the next network in the cohort predicts. What happens to survival?

# %% [markdown] tags=["solution"]
# Nearly every statement survives. The two networks already agree on most probes, where a uniform label agrees one time
# in ten. A score has meaning only together with the rule that draws its demands.

# %% tags=["solution"]
other = (seed + 1) % n_networks
other_head = [each.detach().numpy() for each in cohort.model(other)[-1].parameters()]
wanted = predict(other_head, frozen(cohort, other)[2])
plausible = Bank(bank.probes, wanted[bank.probes], bank.orders, n_classes=10)
easier = score_bank(base_features, base_labels, probe_features, plausible).score
alike = np.mean(wanted == predict(own_head, probe_features))
print(f"Score: {easier:.3f}. Probes on which the networks agree: {alike:.0%}")

# %% [markdown]
# **3.** Repair the anchors another way: keep only those that no network disputes. Can any score fall? Try it on ten
# networks.

# %% [markdown] tags=["solution"]
# No score can fall, because we only remove demands. The ranking again stays much the same. All the bases now agree,
# but each network still has its own features. Equal anchor labels are only the first thing that the theory needs.

# %% tags=["solution"]
keep = np.r_[np.full(len(split.child_labels), True), unanimous[dataset]]
fewer = scores[[dataset]][:10].set_axis(["All anchors"], axis=1)
for each in fewer.index:
    base, labels, probes = frozen(cohort, each)
    undisputed = score_bank(base[keep], labels[keep], probes, bank)
    fewer.loc[each, "Undisputed"] = undisputed.score
page.table(fewer.sort_values("All anchors"), "Scores, in order.", "{:.3f}")

# %% tags=["checks"]
means, natural = scores.mean(), scores[list(plots.DATASETS)]
varied = natural.max() > 2 * natural.min()
rates = np.array(list(survival.values()))
confirmed = dies_early[path] and leads[0] > 1e-7 > leads[-1]
balanced = len(averages) == 2 and np.allclose(*averages.values(), atol=1e-5)
agreed = (verdicts == result.verdicts) & (verdicts == stored)
same_bank = [each.bank == bank for each in cohorts.values()]
low_orders = rates[:, :2].sum(axis=1) / rates.sum(axis=1)
page.check("Every network faces the same bank", same_bank)
page.check("PuLP agrees with both stored verdicts", confirmed)
page.check("The witness keeps every base label", bool(witness) and met)
page.check("changes its mind about many probes", bool(witness) and moved.sum() > 10)
page.check("The two groups have the same average features", balanced)
page.check("Our loop, score_bank and the stored study agree", agreed)
page.check("stopping early changes none", verdicts == exhaustive)
page.check("No statement is unresolved", sum(unresolved.values()) == 0)
page.check("the highest is more than twice the lowest", varied)
page.check("random labels are the freest on average", means.idxmax() == "random")
page.check("can usually meet a single made-up label", by_order[0] > 0.5)
page.check("hardly any path reaches order 16 in any cohort", rates[:, -1] < 0.01)
page.check("The two lowest orders supply over four-fifths", low_orders > 0.8)

# %% tags=["checks"]
affine_flips = effects.Flips[list(mapped)].sum()
dropped = outcomes[list(outcomes)[-1]]
halves_agree = half_correlation[natural.columns] > 0.7
doubled = np.vstack([base_features, base_features[-data.N_ANCHORS :]])
rivals = [theirs for theirs in says[dataset] if (theirs != says[dataset][seed]).any()]
merged = [
    check_feasible(doubled, np.r_[base_labels, each]).verdict for each in rivals
]
clashing = np.equal(merged, Verdict.INFEASIBLE)
rare = [agreeing[name] < len(disputes[name]) / 100 for name in cohorts]
slight, orderly = pd.Series(drop).between(0.001, 0.05), pd.Series(swapped) < 0.2
fallen = np.mean([each["Common labels"] == 0 for each in repairs.values()])
alike_order = fewer.corr("spearman").iat[0, 1] > 0.7
page.check("The affine maps and the rescaling flip no verdict", affine_flips == 0)
page.check("The other two changes flip dozens", effects.Flips[list(others)] >= 24)
page.check("Without its widest feature, no statement survives", dropped.score == 0)
page.check("the two halves rise and fall together", halves_agree)
page.check("nothing can meet both bases", clashing)
page.check("Fewer than one pair in a hundred agrees on every anchor", rare)
page.check("The typical score drops slightly", slight)
page.check("the great majority of pairs keep their order", orderly)
page.check("a few networks cannot carry the common labels", 0 < fallen < 0.15)
page.check("That comes to about half of the bank", 0.4 < n_solved / stored.size < 0.6)
page.check("Nearly every statement survives", easier > 0.9)
page.check("The two networks already agree on most probes", alike > 0.5)
page.check("No score can fall", fewer["Undisputed"] >= fewer["All anchors"])
page.check("The ranking again stays much the same", alike_order)

# %% tags=["remove-cell"]
correlations = half_correlation.dropna().to_dict()  # equal scores have none
in_dispute = {name: disputes[name].mean() for name in cohorts}
page.record(
    statements_per_network=stored.size,
    statements_per_cohort=judged[dataset].size,
    statements=sum(each.size for each in judged.values()),
    unresolved_statements=sum(unresolved.values()),
    unresolved_by_cohort=unresolved,
    early_termination_changed_verdicts=np.sum(exhaustive != verdicts),
    affine_changed_verdicts=affine_flips,
    network_pairs=len(disputes[dataset]),
    common_task={name: unanimous[name].all() for name in cohorts},
    disagreeing_bases_clash=clashing.all(),
    freest_cohort=means.idxmax(),
    halves_agree=halves_agree.to_dict(),
    networks_repaired=len(repairs["mnist"]),
    repair_changes_little=(slight & orderly).to_dict(),
)
page.record(0.012, mean_score=means.to_dict())
page.record(0.0005, mean_score_mnist=means["mnist"])
page.record(0.024, survival=survival)
page.record(0.001, survival_mnist=survival["mnist"])
page.record(0.13, half_bank_correlation=correlations)
page.record(0.001, half_bank_correlation_mnist=correlations.get("mnist"))
page.record(10, pairs_agreeing_on_all_anchors=agreeing)
page.record(0.4, mean_anchors_in_dispute=in_dispute)
page.record(0.002, repair_swapped_mnist=swapped["mnist"])
page.record(0.05, repair_swapped_fashion=swapped["fashion"])
page.record(0.0005, repair_drop_mnist=drop["mnist"])
page.record(0.016, repair_drop_fashion=drop["fashion"])
