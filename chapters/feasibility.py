# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # One-dimensional feasibility
#
# What else could a trained network have said? [Rescaling](rescaling.py) showed that the flatness of a minimum can
# change while every prediction stays the same. So {cite:t}`bennett2026flat` looks away from the loss surface, and
# asks which other answers a network could still give. This chapter builds the tool for that question, on a network
# small enough to draw.
#
# Cut a network just before its last layer. The first part turns an image into a few numbers, its *features*. The last
# layer, its *head*, turns those into a score for each class, and the highest score wins. We freeze the features and
# let the head be anything. Then we make *demands*. A demand is an image with a label: "call this one a 0".

# %%
from fractions import Fraction
from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pulp

from flatlib import Verdict, check_feasible, data, page, plots
from flatlib.widgets.line import line_figure

page.setup()

# %% tags=["parameters"]
probes = [(-1, 1), (1, 0)]  # extra demands (z, label), tried singly and together
places = [-2, -1, 0.5, 1, 3]  # points on the line, labelled in every possible way
margins = [0.001, 1, 1000]  # how far the right class must lead
gaps = [1e-2, 1e-5, 1e-9]  # how close two classes come
dimensions = [1, 2, 4, 8]  # numbers of features for Cover's count
n_points = 8  # Cover's count is checked on all 2 ** n_points labellings
seed = 0  # of those random points

# %% tags=["hide-input"]
page.require(
    1 <= len(probes) <= 8 and all(np.shape(probe) == (2,) for probe in probes),
    "probes must hold 1 to 8 pairs (z, label).",
)
page.require(
    [abs(z) <= 1e6 and label in (0, 1) for z, label in probes],
    "In probes, each z must lie within ±1e6 and each label must be 0 or 1.",
)
for name, values, low, high in [
    ("places", places, -1e6, 1e6),
    ("margins", margins, 0, 1e12),
    ("gaps", gaps, -1e12, 1e12),
    ("dimensions", dimensions, 1, 1000),
]:
    page.require(
        1 <= np.size(values) <= 12 and np.ndim(values) == 1,
        f"{name} must be a list of 1 to 12 numbers.",
    )
    within = [low <= value <= high for value in values]
    page.require(within, f"Each of {name} must lie from {low:g} to {high:g}.")
page.require([isinstance(d, int) for d in dimensions], "dimensions must be whole.")
page.require(isinstance(n_points, int), "n_points must be a whole number.")
page.require(1 <= n_points <= 20, "n_points must be 1 to 20: each doubles the work.")
page.require(isinstance(seed, int) and seed >= 0, "seed must be whole, from 0 up.")

# %% [markdown]
# The smallest case has two classes and one feature, which we call $z$. Here are six demands, with a feature that
# needs no training: how much of the image is ink.

# %%
split = data.split("mnist")
chosen = np.ravel([np.flatnonzero(split.child_labels == c)[:3] for c in (0, 1)])
images, digits = split.child_inputs[chosen], split.child_labels[chosen]
ink = 100 * images.mean(axis=1)

# %% tags=["hide-input"]
COLOURS = np.array([plots.ORANGE, plots.BLUE])  # of class 0 and class 1
order = np.argsort(ink)
captions = [f"label {digits[i]}\nz = {ink[i]:.1f}" for i in order]
frames = COLOURS[digits[order]]
page.show(
    plots.images(images[order], captions, "Demands", columns=6, colours=frames),
    caption="Images with their labels, in order of z, the percentage of ink.",
    alt="Handwritten ones and zeros in a row. The ones, with less ink, come first.",
)

# %% [markdown]
# These ones all use less ink than these zeros, so a head only has to put its boundary between the two groups. To the
# head, each image is just a point on a line.
#
# Below you can place such points yourself. The green line is a head: its height is the score of class 1 minus the score
# of class 0. It must pass above each point of class 1 and below each point of class 0, somewhere along the point's bar.
# The bars run on past the edge of the picture. Drag the points, or add your own, until no head is left.

# %%
line_figure()

# %% [markdown]
# The first panel shows one head that works. The second shows all of them, each as a slope and an intercept. Every
# demand cuts away part of that plane, and nothing ever grows back. Bring two points of different classes together and
# the green wedge closes. Put a point of one class between two of the other, and it is gone.
#
# (feasibility-example)=
# ## One feature, two classes
#
# With two classes, only the difference between their scores matters. With one feature, that difference is a straight
# line, with slope $a$ and intercept $b$:
#
# $$ g(z) = a z + b. $$
#
# A label of 1 at $z$ demands $g(z) \ge 1$, and a label of 0 demands $g(z) \le -1$. So the right class must lead by at
# least 1, and we call that required lead the *margin*. With the sign $s = +1$ for class 1 and $s = -1$ for class 0,
# both demands read $s\,g(z) \ge 1$. A list of demands is *feasible* when one head meets them all.
#
# Here is the paper's own example. We are committed to class 1 at $z = 1$. Then we try a *probe*, a further input with
# a label that we make up: class 0, first at $z = -1$ and then at $z = 1$.

# %%
agreeable = [(1, 1), (-1, 0)]  # each demand is (z, label)
contradictory = [(1, 1), (1, 0)]


# %% tags=["hide-input"]
def half_planes(title, demands):
    axes = plots.panel(title, "Slope a", "Intercept b", size=(3.3, 3.4))
    a = np.array([-3, 3])
    for z, label in demands:
        s, colour = 2 * label - 1, COLOURS[label]
        words = f"class {label} at z = {page.number(z, 'g')}"
        axes.plot(a, s - a * z, "-" if label else "--", color=colour, label=words)
        axes.fill_between(a, s - a * z, s * (4 + 3 * abs(z)), fc=colour, alpha=0.25)
    axes.set(xlim=a, ylim=a)
    axes.figure.legend(loc="outside lower center")
    return axes


page.show(
    half_planes("Agreeable", agreeable),
    half_planes("Contradictory", contradictory),
    caption="Each demand keeps the shaded half of the plane of heads.",
    alt="First, two half-planes overlap in a wedge. Second, two parallel half-planes face away from each other.",
)

# %% [markdown]
# In the first panel the halves overlap in a wedge on the right, so the demands are feasible. The wedge's tip is the
# head $g(z) = z$. In the second, one point must have both labels. The edges are parallel, with an empty strip between
# them, and no head lies in both halves.
#
# ## The same question as a linear program
#
# Pictures stop at two unknowns, and our networks' heads will have ninety. But the demands stay linear in the
# unknowns, and finding a point that meets linear inequalities is a *linear program*. The PuLP package lets us write one
# much as we would on paper, and passes it to the HiGHS solver {cite:p}`huangfu2018`. Any head will do, so there is
# nothing to optimise.


# %%
def solved(problem):
    problem.solve(pulp.HiGHS(msg=False))
    answers = pulp.LpSolutionOptimal, pulp.LpSolutionInfeasible
    page.require(problem.sol_status in answers, "HiGHS gave up. Try milder numbers.")
    return problem.sol_status == pulp.LpSolutionOptimal


def find_head(demands, margin=1):
    problem = pulp.LpProblem("head")
    a, b = problem.add_variable("a"), problem.add_variable("b")
    for z, label in demands:
        problem += (2 * label - 1) * (a * z + b) >= margin
    return (a.value() or 0.0, b.value() or 0.0) if solved(problem) else None


print("Agreeable:    ", find_head(agreeable))
print("Contradictory:", find_head(contradictory))

# %% [markdown]
# The solver finds the wedge's tip for the first list, and nothing for the second. A head that meets the demands is
# called a *witness*. We need not trust whoever found it, because we can put its numbers back into the demands.
#
# (feasibility-certificate)=
# ## A proof that there is no head
#
# "I found nothing" is harder to believe. But the contradictory list has a short proof. Its two demands are
# $a + b \ge 1$ and $-a - b \ge 1$. Take half of each and add them: $a$ and $b$ cancel, which leaves $0 \ge 1$.
#
# The recipe is general. Give each demand a weight $\lambda_i \ge 0$, so that the weights sum to one and cancel both
# unknowns:
#
# $$ \sum_i \lambda_i s_i z_i = 0, \qquad \sum_i \lambda_i s_i = 0. $$
#
# Then the weighted average of the leads $s_i\,g(z_i)$ is zero for every head, so they cannot all be positive. We call
# such weights a *conflict*. Finding them is another linear program.


# %%
def find_conflict(demands):
    problem = pulp.LpProblem("conflict")
    weights = [problem.add_variable(f"w{i}", lowBound=0) for i in range(len(demands))]
    problem += pulp.lpSum(weights) == 1
    problem += pulp.lpDot(weights, [(2 * label - 1) * z for z, label in demands]) == 0
    problem += pulp.lpDot(weights, [2 * label - 1 for _, label in demands]) == 0
    return [weight.value() for weight in weights] if solved(problem) else None


print("Agreeable:    ", find_conflict(agreeable))
print("Contradictory:", find_conflict(contradictory))

# %% [markdown]
# The two equations have a plain meaning: some weighted average of the class 1 points equals some weighted average of
# the class 0 points. A line that is positive at every class 1 point is positive at their average. Likewise it is
# negative at the class 0 average. It cannot be both at one place.
#
# Gordan's theorem, a classical fact about linear inequalities, says that this is the only way to fail. Every list of
# demands has a witness or a conflict, and never both. Either one is a *certificate*: evidence that arithmetic alone
# can check. We try the theorem on every labelling of a few points.

# %%
labellings = list(product([0, 1], repeat=len(places)))
lists = [list(zip(places, labels, strict=True)) for labels in labellings]
has_head = np.array([find_head(demands) is not None for demands in lists])
has_conflict = np.array([find_conflict(demands) is not None for demands in lists])

print(f"Labellings: {len(lists)}")
print(f"With a witness: {has_head.sum()}")
print(f"With a conflict: {has_conflict.sum()}")

# %% [markdown]
# Witnesses and conflicts add up to the number of labellings. The feasible labellings are those that change class at
# most once along the line.
#
# (feasibility-margin)=
# ## Any positive margin is the same
#
# The margin of 1 looks like a setting that could change our results. It cannot. If a head leads by at least $m > 0$
# at every point, then the same head times $m'/m$ leads by at least $m'$. In the live figure, the margin slider moves
# the solid region along the faint wedge, and the verdict stays as it is.

# %%
rows = []
for margin in [*margins, 0]:
    feasible = np.array([find_head(each, margin) is not None for each in lists])
    rows.append((margin, feasible.sum(), np.sum(feasible != has_head)))
by_margin = pd.DataFrame(rows, columns=["Margin", "Feasible", "Changed"])
page.table(by_margin, "Feasible labellings, and verdicts that changed.", "{:g}")

# %% [markdown]
# Every positive margin gives the same verdict on every labelling. Zero is different: the head $g = 0$ ties
# everywhere, and so "meets" any demands at all. The margin is there only to rule out ties. Feasibility asks whether
# the classes can be separated, and is blind to how widely.
#
# (feasibility-joint)=
# ## Feasible singly, but not jointly
#
# Call the demands that we are committed to the *base*. Think of them as the training set. Take a base with one point
# of each class, and a wide gap between them. Now try two probes in that gap, first one at a time and then together.

# %%
base = [(-2, 0), (2, 1)]
trials = {f"Probe {i + 1}": [*base, probe] for i, probe in enumerate(probes)}
trials["Together"] = [*base, *probes]
heads = {name: find_head(demands) for name, demands in trials.items()}


# %% tags=["hide-input"]
def on_the_line(title, demands, head):
    axes = plots.panel(title, "Feature z", "g(z)", size=(2.4, 2.3), ylim=(-3, 3))
    axes.axhline(0, color=plots.GREY, linewidth=0.8)
    weights = find_conflict(demands) or [0] * len(demands)
    for i, (z, label) in enumerate(demands):
        s, colour = 2 * label - 1, COLOURS[int(label)]
        face = colour if i < len(base) else plots.PAPER
        axes.vlines(z, s, 3 * s, color=colour, linewidth=4, alpha=0.35)
        axes.plot(z, s, "o", color=colour, markersize=7, mfc=face, mew=2)
        if weights[i] > 1e-9:
            axes.text(z, 0.42 * s, f"×{weights[i]:.3g}", ha="center", va="center")
    axes.margins(x=0.2)
    if head:
        axes.axline((0, head[1]), slope=head[0], color=plots.GREEN, zorder=1)
    return axes


page.show(
    *[on_the_line(name, trials[name], heads[name]) for name in trials],
    caption="Filled points are the base and open points are probes. A green line is a witness, and numbers are the "
    "weights of a conflict.",
    alt="A line passes through the bars of the base and either probe. With both probes the classes alternate.",
)

# %% [markdown]
# Each probe alone has a witness, but together they have none. One needs the boundary on the left of the gap, and the
# other needs it on the right. Together they put a point of one class between two of the other, and those three points
# are the conflict.
#
# So demands have to be tested *jointly*. Testing them one at a time would pass both probes, and overlook that meeting
# one rules out the other.
#
# (feasibility-verdicts)=
# ## Three verdicts
#
# With more classes and more features little changes. Write $\varphi(x)$ for the features of an image $x$. The head
# gives class $c$ the score $W_c \cdot \varphi(x) + b_c$, and a demand for the label $y$ is one inequality for each
# rival class $c$:
#
# $$ (W_y - W_c) \cdot \varphi(x) + b_y - b_c \ge 1. $$
#
# `check_feasible` decides such demands, given a row of features for each image. It uses the method of
# {cite:t}`goldfarb1983`, which is faster than ours, and checks the certificate before it answers.

# %%
column = np.array(places)[:, None]
answers = [check_feasible(column, labels).verdict for labels in labellings]
agrees = np.equal(answers, Verdict.FEASIBLE) == has_head
print(f"The same verdict on {agrees.sum()} of {len(agrees)} labellings")

# %% [markdown]
# It agrees with our few lines on every labelling. But a computer rounds, and that forces two decisions on us. To see
# them, put class 0 at $-1$ and at $0$, and class 1 a small gap above $0$ and at $1$. In exact arithmetic every such
# list is feasible, with a slope of 2 divided by the gap. We shrink the gap, and then shift all four points far away.

# %%
rows, fours = [], []
for gap, shift in [*product(gaps, [0]), (1e-5, 1e10)]:
    points = shift + np.array([[-1], [0], [gap], [1]])
    fours.append(points)
    answer = check_feasible(points, [0, 0, 1, 1])
    slope = np.ptp(answer.head[0]) if answer.head else np.nan
    rows.append((gap, shift, answer.verdict.name, slope))
squeezed = pd.DataFrame(rows, columns=["Gap", "Shift", "Verdict", "Slope"])

# %% tags=["hide-input"]
formats = {"Gap": "{:g}", "Shift": "{:,.0f}", "Verdict": str.lower, "Slope": "{:,g}"}
page.table(squeezed, "Narrow gaps, and the slope of any witness found.", formats)

# %% [markdown]
# The narrowest gap is called infeasible. That is the first decision, a *resolution*. A tiny gap may be real, or it
# may be two equal points that rounding has pulled apart. So `check_feasible` rescales the features to have the same
# spread, 1, in every direction, and accepts a conflict whose sums cancel to within $10^{-7}$. Roughly, points closer
# than a ten-millionth of the data's spread count as one point. This limit is our choice, not the paper's.
#
# The last row shows the second decision. That far from zero, the gap is only a few rounding steps wide, and no witness
# can be confirmed. There is no conflict either, so the verdict is *unresolved*. A solver that runs out of time gets
# the same verdict. Failing to find a head is never taken as proof that there is none.
#
# (feasibility-cover)=
# ## More features, more room
#
# On a line, $N$ points have $2^N$ labellings and only $2N$ are feasible. {cite:t}`cover1965` found the count for $d$
# features. Suppose that the points have no coincidences: in the plane, for example, no three lie on one line. Then,
# wherever they lie, the number of feasible two-class labellings is
#
# $$ 2 \sum_{k=0}^{d} \binom{N-1}{k}. $$
#
# That gives us an exact test of `check_feasible` beyond one dimension.


# %%
def cover(n, d):
    return 2 * sum(comb(n - 1, k) for k in range(d + 1))


def count_feasible(features):
    labellings = product([0, 1], repeat=len(features))
    verdicts = [check_feasible(features, labels).verdict for labels in labellings]
    return verdicts.count(Verdict.FEASIBLE)


rng = np.random.default_rng(seed)
counts = {d: count_feasible(rng.normal(size=(n_points, d))) for d in dimensions}

# %% tags=["hide-input"]
sizes = range(1, 31)
axes = plots.panel("Cover's count", "Points N", "Share feasible", size=(4.4, 3))
for d, count in counts.items():
    (curve,) = axes.plot(sizes, [cover(n, d) / 2**n for n in sizes], label=f"d = {d}")
    axes.plot(n_points, count / 2**n_points, "o", color=curve.get_color(), ms=7)
axes.legend(loc="upper right", reverse=True)
page.show(
    axes,
    caption=f"Lines are Cover's formula for d features. Dots come from solving all {2**n_points:,} labellings of "
    f"{n_points} random points.",
    alt="Curves fall from one to zero as points are added, later for more features. A dot lies on each curve.",
)

# %% [markdown]
# The dots lie exactly on the curves. Up to $d + 1$ points, every labelling is feasible. At $2(d + 1)$ points half are,
# and soon after almost none. So a network with more independent features starts with more room.
#
# The formula also shows what will *not* tell networks apart. Counted over all two-class labellings, any two networks
# with $d$ features and no coincidences have the same room. Differences appear only once a base is fixed, because then
# it matters where the probes lie among the base points. The last exercise shows how.
#
# ## What a network could have said
#
# With its features frozen, a network could have given a list of labels exactly when a linear program has a solution.
# A witness proves that it could, and a conflict proves that it could not, up to our resolution.
#
# So two networks can fit the same training set and still differ in how many further demands they leave open. Nothing
# here says that leaving more open is *better*. That is the paper's idea, and the subject of
# [the next chapter](weakness.py).
#
# ## Exercises
#
# **1.** Class 0 sits at $0$ and at $4$, and class 1 at $1$. Find the conflict's weights by hand, then check them.

# %% [markdown] tags=["solution"]
# Each class must carry half the weight, and $1 = \tfrac34 \cdot 0 + \tfrac14 \cdot 4$ says how class 0 shares its
# half. So the weights are three eighths, a half and one eighth.

# %% tags=["solution"]
by_hand = find_conflict([(0, 0), (1, 1), (4, 0)])
print(by_hand)

# %% [markdown]
# **2.** The classes alternate along $z = -2, -1, 1, 2$. Does a second feature rescue them? Try $3z + 1$, $z^2$ and
# $z^3$.

# %% [markdown] tags=["solution"]
# Only the cube does. The labels change class three times, and a parabola changes sign at most twice. The feature
# $3z + 1$ adds nothing at all, since a head could already form it from $z$ and its intercept.

# %% tags=["solution"]
z, rescued = np.array([-2, -1, 1, 2]), {}
for name, extra in {"3z + 1": 3 * z + 1, "z²": z**2, "z³": z**3}.items():
    rescued[name] = check_feasible(np.c_[z, extra], [0, 1, 0, 1]).head is not None
print(rescued)

# %% [markdown]
# **3.** Keep the base at $-2$ and $2$. One network puts three probes at $-1$, $0$ and $1$. Another puts the same three
# images at $-3$, $0$ and $3$. How many of the eight labellings of the probes does each leave open?

# %% [markdown] tags=["solution"]
# The first leaves four and the second only two. A probe beyond a base point has its label forced, while a probe in
# the gap stays free. The two networks have one feature each and the same base, yet one has twice the room.

# %% tags=["solution"]
left_open = []
for spots in ([-1, 0, 1], [-3, 0, 3]):
    tries = product(*[[(z, 0), (z, 1)] for z in spots])
    left_open.append(sum(find_head([*base, *each]) is not None for each in tries))
print(left_open)

# %% tags=["checks"]
example, clash = find_head(agreeable), find_conflict(contradictory)
switches = np.abs(np.diff(np.array(labellings)[:, np.argsort(places)])).sum(axis=1)
changed = by_margin.Changed[by_margin.Margin > 0]
fits = [head is not None for head in heads.values()]
mismatches = sum(count != cover(n_points, d) for d, count in counts.items())
page.check(
    "These ones all use less ink than these zeros",
    ink[digits == 1, None] < ink[digits == 0],
)
page.check(
    "The solver finds the wedge's tip for the first list, and nothing for the second",
    np.allclose(example or 0, [1, 0]) and find_head(contradictory) is None,
)
page.check("Take half of each and add them", np.allclose(clash or 0, 0.5))
page.check(
    "Every list of demands has a witness or a conflict, and never both",
    has_head != has_conflict,
)
page.check(
    "The feasible labellings are those that change class at most once",
    has_head == (switches <= 1),
)
page.check("Every positive margin gives the same verdict", changed == 0)
page.check("Zero is different", feasible.all() and not has_head.all())
page.check(
    "Each probe alone has a witness, but together they have none",
    all(fits[:-1]) and not fits[-1],
)
page.check("It agrees with our few lines on every labelling", agrees)


# %% tags=["checks"]
def exactly(points):
    """Whether, in fractions, a slope of 2 over the gap gives each point a margin of 1."""
    a, b, c, d = map(Fraction, points.flat)
    leads = [2 * (x - (b + c) / 2) / (c - b) for x in (a, b, c, d)] if c != b else [0]
    return max(leads[:2]) <= -1 and min(leads[2:]) >= 1 and c > b


exact = [exactly(points) for points in fours]
narrowest, last = squeezed.Verdict[np.argmin(gaps)], squeezed.Verdict.iloc[-1]
page.check("In exact arithmetic every such list is feasible", exact)
page.check("The narrowest gap is called infeasible", narrowest == "INFEASIBLE")
page.check("so the verdict is unresolved", last == "UNRESOLVED")
page.check("The dots lie exactly on the curves", mismatches == 0)
page.check(
    "the weights are three eighths, a half and one eighth",
    [round(8 * weight, 6) for weight in by_hand or []] == [3, 4, 1],
)
page.check(
    "Only the cube does", [name for name in rescued if rescued[name]] == ["z³"]
)
page.check("The first leaves four and the second only two", left_open == [4, 2])

# %% tags=["remove-cell"]
page.record(
    example_feasible=example is not None,
    contradiction_feasible=find_head(contradictory) is not None,
    labellings=len(lists),
    labellings_with_head=has_head.sum(),
    labellings_with_conflict=has_conflict.sum(),
    labellings_with_one_certificate=(has_head != has_conflict).sum(),
    margin_changed_verdicts=changed.sum(),
    singly_and_jointly=fits,
    squeezed_verdicts=squeezed.Verdict,
    cover_counts=list(counts.values()),
    cover_mismatches=mismatches,
)
page.record(1e-9, example_head=example, contradiction_weights=clash)
