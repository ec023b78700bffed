# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A sharp well and a flat one
#
# Two models fit the training data equally well. Which will do better on new data, and which will training find?

# %%
import numpy as np
import pandas as pd

from flatlib import page, plots, toy
from flatlib.widgets.toy import contour_map, cut, surface_figure

# %% tags=["parameters"]
noise = 2.75  # σ, the strength of the random kicks
low_noise = 1.75  # a gentler σ, to compare
eta = 0.025  # η, the step size
rho = 0.35  # ρ, the radius for sharpness
sharp_width = 0.11  # the flat well's is 1
shift = 0.15  # how far new data moves a well
n_runs = 2000  # runs behind each share
seed = 0

# %% tags=["hide-input"]
settings = dict(noise=noise, low_noise=low_noise, eta=eta, rho=rho, shift=shift)
for name, value in settings.items():
    page.require(0 <= value <= 100, f"{name} must be from 0 to 100.")
page.require(0.001 <= sharp_width <= 1, "sharp_width must be from 0.001 to 1.")
countable = isinstance(n_runs, int) and 1 <= n_runs <= 500_000
page.require(countable, "n_runs must be a whole number from 1 to 500,000.")
page.require(isinstance(seed, int) and seed >= 0, "seed must be 0, 1, 2 and so on.")

page.setup()
surface_figure(sharp_width=sharp_width, **settings)

# %% [markdown]
# The marker is a model in training, and its height is the model's error, or *loss*. It starts near the bottom of a
# narrow shaft. Tick **Show test loss** to judge it on new data instead: the shaft moves a little, and the marker is
# suddenly halfway up the wall. The orange bar is the loss that it has gained. Now press **Play**. Noise shakes the
# marker out, and it slides into the wide bowl, where the bar shrinks to nothing.
#
# That is the popular account of why neural networks do well on data that they have never seen, or *generalise*:
# training finds flat minima, and flat minima are safe. It goes back to {cite:t}`hochreiter1997`. We will build it in a
# few lines of NumPy, see it work, and then ask what we had to assume.
#
# (toy-gap)=
# ## Two wells, equally deep
#
# Our model has two weights, $w = (x, z)$. Its training loss is a plateau of height $C$ with two bell-shaped wells dug
# into it. Well $i$ has depth $A_i$, centre $c_i$ and width $s_i$:
#
# $$
# L(w) = C - \sum_{i=1}^{2} A_i\, e^{-\|w - c_i\|^2 / 2 s_i^2}.
# $$
#
# We call the narrow well *sharp* and the wide one *flat*. The sharp well is dug into the slope of the flat one, so we
# make it a little shallower to bring their floors level.
#
# This chapter's formulas come from an informal telling of the popular account, which is one of the book's two sources.
# That text fixes almost no constants, so the numbers are our own.


# %%
def well(w, centre, width):
    return np.exp(-np.sum((w - centre) ** 2, axis=-1) / (2 * width**2))


def loss(w):
    sharp_well = 0.87 * well(w, [-0.9, -0.45], sharp_width)
    flat_well = 1.0 * well(w, [0.9, 0.45], 1.0)
    return 1.1 - sharp_well - flat_well


# %% [markdown]
# The book's library `flatlib` has the same surface, and knows its derivatives. Gradient descent finds the floor of each
# well, in steps small enough to suit its width.

# %%
train = toy.Surface(widths=(sharp_width, 1.0))
sharp = toy.descend(train, train.centres[0], step_size=train.widths[0] ** 2 / 2)
flat = toy.descend(train, train.centres[1], step_size=train.widths[1] ** 2 / 2)
floors = np.array([sharp, flat])

# %% [markdown]
# A training set is only a sample. So the loss on new data, the *test loss*, has its wells in slightly different
# places. The account imitates this by moving the sharp well through a small shift $\delta$. Test loss minus training
# loss, at the same weights, is the *generalisation gap*.

# %%
delta = shift * np.array([-0.6, 0.8])
test = train.shifted(delta)
gaps = test.loss(floors) - train.loss(floors)

wells = pd.DataFrame(index=["Sharp well", "Flat well"])
wells["Training loss"], wells["Gap"] = train.loss(floors), gaps
page.table(wells, f"After a shift of {np.linalg.norm(delta):g}.", "{:.3f}")

# %% tags=["hide-input"]
page.show(
    cut("Sharp well", train.loss, test.loss, sharp),
    cut("Flat well", train.loss, test.loss, flat),
    caption="Training and test loss on a line through each minimum.",
    alt="For each well, the training curve, the test curve and a bar for the gap between them at the minimum.",
)

# %% [markdown]
# The training loss hardly tells the wells apart. The test loss does. A small shift leaves the sharp minimum high on the
# wall of the test well, while at the flat minimum the two curves lie on top of each other.
#
# (toy-sharpness)=
# ## Measuring sharpness
#
# We would like to spot the bad minimum without any test data. So we ask how far the training loss can rise if the
# weights move a distance $\rho$, the *radius*, in the worst direction $u$:
#
# $$
# \text{sharpness}(w) = \max_{\|u\| = 1} L(w + \rho u) - L(w).
# $$
#
# The simplest estimate tries some random directions and keeps the worst.

# %%
random = np.random.default_rng(seed)
directions = random.normal(size=(1000, 2))
directions /= np.linalg.norm(directions, axis=1, keepdims=True)
wells["Sharpness"] = [loss(w + rho * directions).max() - loss(w) for w in floors]

# %% [markdown]
# `toy.sharpness` gets the same answer from 64 evenly spaced directions, and we use it from here on.
#
# A second measure needs no radius. The matrix of second derivatives, $\nabla^2 L$, is called the *Hessian*. Its
# eigenvalues are the *curvatures* along the well's axes, and their sum is the *Hessian trace*.

# %%
sharpness = toy.sharpness(train.loss, floors, rho=rho)
curvatures = np.linalg.eigvalsh(train.hessian(floors))
wells["Hessian trace"] = curvatures.sum(axis=1)
page.table(wells, f"The two minima, measured with a radius of {rho:g}.", "{:.3f}")

# %% [markdown]
# Both measures pick out the well with the large gap, and neither has seen the test loss. This is why flatness is so
# attractive: it seems to tell us about new data for free.
#
# (toy-two-ways)=
# ## Two ways out of a sharp well
#
# Plain gradient descent stays in the well where it starts. But networks are trained by *stochastic gradient descent*
# (SGD), which estimates the gradient from a small random batch of examples, a *minibatch*. Each step is a little
# wrong, and the toy imitates that error with a random kick:
#
# $$
# w \leftarrow w - \eta\,(\nabla L(w) + \sigma \xi).
# $$
#
# Here $\eta$ is the step size, $\xi$ is a fresh pair of standard normal numbers, and $\sigma$ is the noise.
#
# *Sharpness-aware minimisation* (SAM) {cite:p}`foret2021` goes after flatness on purpose. It aims to minimise the
# worst loss within a distance $\rho$, which is loss plus sharpness. It guesses that the worst direction is straight
# uphill, looks that way, and descends by the gradient that it finds there:
#
# $$
# \begin{aligned}
# w_{\text{adv}} &= w + \rho\,\frac{\nabla L(w)}{\|\nabla L(w)\|}, \\
# w &\leftarrow w - \eta\,(\nabla L(w_{\text{adv}}) + \sigma \xi).
# \end{aligned}
# $$
#
# With $\rho = 0$ that is SGD, so one function does both. There is one trap. At an exact minimum there is no uphill,
# and the formula asks for 0/0. We choose not to look ahead there.


# %%
def look_ahead(w, rho):
    gradient = train.gradient(w)
    slope = np.linalg.norm(gradient)
    return w + rho * gradient / slope if slope > 1e-12 else w


def step(w, kick, rho):
    return w - eta * (train.gradient(look_ahead(w, rho)) + kick)


# %% [markdown]
# `toy.descend` takes this same step 3,000 times, keeping each weight between −3 and 3. Here are three runs from one
# point in the sharp well.

# %%
start = train.sharp_start()


def trail(noise, rho):
    settings = {"noise": noise, "rho": rho, "step_size": eta, "seed": seed}
    return toy.descend(train, start, trail=True, **settings)


runs = [("SGD", low_noise, 0), ("SGD", noise, 0), ("SAM", low_noise, rho)]
trails = np.array([trail(level, radius) for _, level, radius in runs])

# %% tags=["hide-input"]
maps = []
for (method, level, _), path in zip(runs, trails, strict=True):
    ax = contour_map(f"{method} at noise {level:g}", train, floors, trails)
    colour = plots.ORANGE if method == "SAM" else plots.BLUE
    ax.plot(*path.T, color=colour, linewidth=0.4, alpha=0.8, rasterized=True)
    ax.plot(*path[-1], "o", color=plots.INK, mec=plots.PAPER, markersize=7)
    maps.append(ax)
page.show(
    *maps,
    caption="Runs from the sharp well, over the contours of the training loss. Each ends at its dot.",
    alt="Contour maps, each with the tangled trail of one run that starts in the small well at lower left.",
)

# %% [markdown]
# At the lower noise SGD rattles around in the sharp well to the end. Stronger kicks throw it out, and it drifts down
# into the flat one. SAM gets there on the lower noise. But one run is an anecdote, and other kicks might have told
# another story.
#
# (toy-escape)=
# ## Thousands of runs
#
# NumPy can move thousands of markers at once, and `toy.sweep` does so for a whole list of noises. We count a run as
# being in the flat well if it ends within one width of the centre. One group of runs uses SGD and another SAM, both
# from the sharp well. To see whether noise empties the flat well too, we start a third group there.


# %%
def in_flat_well(w):
    return np.linalg.norm(w - train.centres[1], axis=-1) < train.widths[1]


def share_in_flat(start, noises, surface=train, n=n_runs, eta=eta, **rest):
    crowd = np.tile(start, (n, 1))
    ends = toy.sweep(surface, crowd, noises, step_size=eta, seed=seed, **rest)
    return in_flat_well(ends).mean(axis=1)


# %%
noises = [0, 0.5, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.75, 3, 3.5, 4]

levels = sorted({*noises, low_noise, noise})
usable = levels[0] >= 0 and len(levels) * n_runs <= 1e7
page.require(usable, "noises must be 0 or more, with 10 million runs at most.")

shares = pd.DataFrame(index=pd.Index(levels, name="Noise"))
shares["SGD"] = share_in_flat(start, levels)
shares["SAM"] = share_in_flat(start, levels, rho=rho)
shares["SGD from the flat well"] = share_in_flat(toy.START_FLAT, levels)
three = shares.loc[[low_noise, noise, levels[-1]]].rename("{:g}".format)

# %% tags=["hide-input"]
ax = plots.panel("Who ends in the flat well?", "Noise σ", "Share", size=(4.6, 3))
colours = [plots.BLUE, plots.ORANGE, plots.GREY]
for name, style, colour in zip(shares, ["o-", "s-", ":"], colours, strict=False):
    ax.plot(shares[name], style, color=colour, label=name)
ax.figure.legend(loc="outside lower center", ncols=3)
margin = 98 / np.sqrt(n_runs)  # half of the widest 95% interval, in points
page.show(
    ax,
    caption=f"Each share is of {n_runs:,} runs. Its 95% margin of error is at most {margin:.1f} percentage points.",
    alt="The share of runs that end in the flat well against noise, for SGD and SAM and for SGD that starts there.",
)
quoted = three.reset_index().drop_duplicates()
page.table(quoted, "The shares at our two noises, and at the strongest.", "{:.1%}")

# %% [markdown]
# Read the curves from the left. At the lower of our two noises SGD almost never escapes, while SAM nearly always does.
# At the higher one SGD has caught up, and hardly any run leaves the flat well. Traffic goes one way, so noise favours
# the flat minimum. But more is not always better: the strongest noise shakes many runs out of the flat well too.
#
# So the account holds on its own terms. It is offered as the reason why large minibatches, which have little noise,
# often generalise worse {cite:p}`keskar2017`, and why SAM often raises test accuracy {cite:p}`foret2021`. We try both
# on real networks in [a later chapter](sam.py).
#
# ## Is it really the noise?
#
# We built this surface to tell a story, so we should ask what we built in. We begin with the way that training finds
# the flat well.
#
# (toy-step-size)=
# ### Much of the escape is the step size
#
# Where the curvature is $\lambda$, a step multiplies the distance to the minimum by $1 - \eta\lambda$. Once
# $\eta\lambda$ passes 1 every step overshoots, and past 2 descent cannot settle at all. To tell overshoot from noise,
# we take $k$ times as many steps, each $k$ times smaller, with $\sqrt{k}$ times the noise. On level ground such runs
# spread exactly as far as before. If only the shaking mattered, they would escape as often.

# %%
k = np.array([1, 2, 4])
finer = pd.DataFrame({"Step size": eta / k, "Noise": noise * np.sqrt(k)})
finer["ηλ"] = eta / k * curvatures[0].max()
finer["Escape"] = [
    share_in_flat(start, [level], eta=eta / times, steps=int(toy.STEPS * times))[0]
    for times, level in zip(k, finer["Noise"], strict=True)
]
page.table(finer, "The same shaking, in smaller steps.", {"Escape": "{:.1%}"})

# %% [markdown]
# Our usual step is close to the limit of $\eta\lambda = 2$ for the sharp well. With steps a quarter of the size, only
# about half as many runs escape. Much of what looked like noise was overshoot, which makes each kick count for more.
#
# (toy-minibatch)=
# ### Real minibatches kick differently
#
# Our kicks are the same everywhere and in every direction. Are a minibatch's? To find out we give the toy a data set,
# in which each example has its own copy of the surface, moved at random by a typical distance that we call the
# *scatter*. The noise is the difference between the mean gradient of 16 examples and the mean gradient of them all.

# %%
random = np.random.default_rng(seed)
offsets = random.normal(size=(1000, 2))
batches = random.integers(len(offsets), size=(600, 16))


def minibatch_noise(w, scatter=0.02):
    gradients = train.gradient(w - scatter * offsets)
    return gradients[batches].mean(axis=1) - gradients.mean(axis=0)


places = {"Sharp floor": sharp, "Sharp wall": sharp + [sharp_width, 0]}
places["Flat floor"] = flat
clouds = [minibatch_noise(w) for w in places.values()]
spreads = np.linalg.svd(clouds, compute_uv=False) + 1e-12  # along each cloud's axes
noise_ratio = spreads[0].mean() / spreads[2].mean()
elongation = spreads[1].max() / spreads[1].min()
print(f"Noise on the sharp floor over noise on the flat floor: {noise_ratio:.0f}")
print(f"Length over width of the cloud on the wall: {elongation:.1f}")

# %% tags=["hide-input"]
reach, panels = np.abs(clouds).max() + 0.01, []
for name, cloud in zip(places, clouds, strict=True):
    ax = plots.panel(name, "Noise along x", "Noise along z", size=(2.4, 2.4))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.plot(*cloud.T, ".", markersize=2.5, alpha=0.5, rasterized=True)
    panels.append(ax)
page.show(
    *panels,
    caption=f"The errors of {len(batches)} minibatch gradients at three places, on one scale.",
    alt="Three clouds of errors: on the sharp well's floor, on its wall, and on the flat well's floor.",
)

# %% [markdown]
# Minibatch noise follows the curvature. It is loud on the sharp floor, lopsided on the wall and almost silent on the
# flat floor, so no single $\sigma$ describes it. Still, the account needs it to do just one job: to empty the sharp
# well and spare the flat one. So we run SGD on the examples themselves, with no kicks added.

# %%
few_runs = max(n_runs // 20, 1)


def minibatch_sgd(scatter, batch):
    w = np.tile([start, toy.START_FLAT], (few_runs, 1, 1))
    for _ in range(toy.STEPS):
        chosen = scatter * random.choice(offsets, size=(batch, few_runs, 2))
        w = w - eta * train.gradient(w - chosen).mean(axis=0)
    return scatter, batch, *in_flat_well(w).mean(axis=0)


rows = [minibatch_sgd(0.02, 1), minibatch_sgd(0.15, 16), minibatch_sgd(0.15, 1)]
real = pd.DataFrame(rows, columns=["Scatter", "Batch", "From sharp", "From flat"])
percent = {"From sharp": "{:.0%}", "From flat": "{:.0%}"}
page.table(real, f"The share of {few_runs} runs that end in the flat well.", percent)

# %% [markdown]
# Minibatch noise can do the job, if it is loud enough. When the examples nearly agree, even batches of one stay in the
# sharp well. In the last two rows the scatter is larger than the well's width, which also blurs the well. Now most runs
# with batches of one escape, and those with larger batches do not. The flat well keeps its runs throughout.
#
# (toy-sam-stalls)=
# ### SAM needs the noise too
#
# SAM is said to seek out flat minima by itself. Let us switch the noise off and watch. The way between the wells leads
# over a *saddle*, like a mountain pass. Here that is the highest point on the straight line from floor to floor.

# %%
quiet = trail(noise=0, rho=rho)
crossing = np.linspace(sharp, flat, 1000)
saddle = crossing[train.loss(crossing).argmax()]
looks = np.array([look_ahead(w, rho) for w in quiet[-2:]])

stall_distance = np.linalg.norm(quiet[-1] - sharp)
print(f"SAM ends {stall_distance:.2f} from the sharp minimum.")
print(f"Its training loss there is {train.loss(quiet[-1]):.2f}.")

# %% tags=["hide-input"]
ax = contour_map("SAM without noise", train, quiet, looks, saddle, size=(5.2, 3.2))
ax.plot(*quiet.T, ".-", c=plots.ORANGE, lw=1, label="Path", rasterized=True)
ax.plot(*np.stack([quiet[-2:], looks]).transpose(2, 0, 1), "--", c=plots.BLUE, lw=1)
ax.plot(*looks.T, "o", color=plots.BLUE, label="Last look-aheads")
ax.plot(*saddle, "x", color=plots.INK, markersize=8, label="Saddle")
ax.figure.legend(loc="outside lower center", ncols=3)
page.show(
    ax,
    caption="SAM's path from the sharp well. Dashed lines join its last two positions to where it looks from them.",
    alt="A contour map with SAM's path, the saddle, and the last two look-ahead points.",
)

# %% [markdown]
# SAM does climb out. Then it stalls just past the saddle, one radius from the sharp minimum. Uphill now points back
# the way it came, so the look-ahead jumps the ridge and lands in the well again, first on one side and then on the
# other. The pushes from those two places cancel, and the run hops between two points, far above either floor. Plain
# descent from the same spot reaches the flat well. To replay this, choose **SAM stalls** in the live figure at the
# top of the page.
#
# ## Is it really the sharpness?
#
# The other half of the account says that sharpness foretells the gap. That half rests on assumptions too, and the last
# of them is the serious one.
#
# (toy-readout)=
# ### Away from a minimum, sharpness is mostly slope
#
# For a small radius, sharpness has two parts:
#
# $$
# \text{sharpness} \approx \rho\,\|\nabla L\| + \tfrac12 \rho^2 \times \text{curvature}.
# $$
#
# The first is the radius times the slope, and it vanishes only where the ground is level. We compare it with the
# sharpness all the way up the flat well's wall. One width from the floor, we also test our first estimate of sharpness.
# How much of the worst rise do a few random directions find, on average?

# %%
distances = np.linspace(0, 2, 41)
wall = flat + np.outer(distances, [1, 0])
readout = toy.sharpness(train.loss, wall, rho=rho)
slope_term = rho * np.linalg.norm(train.gradient(wall), axis=1)
up = np.abs(distances - 1).argmin()


def sampled(count, seed):
    return toy.sharpness(train.loss, wall[up], rho=rho, directions=count, seed=seed)


def share_found(count):
    estimates = [sampled(count, seed) for seed in range(200)]
    return np.mean(estimates) / max(sampled(100_000, None), 1e-12)


for count in (4, 64):
    print(f"{count} directions find {share_found(count):.1%} of the worst rise.")

# %% tags=["hide-input"]
ax = plots.panel("Up the flat well's wall", "Distance from the floor", "Rise in loss")
ax.plot(distances, readout, color=plots.ORANGE, label="Sharpness")
ax.plot(distances, slope_term, "--", color=plots.GREY, label="Radius × slope")
ax.legend(loc="lower center")
page.show(
    ax,
    caption=f"At distance {distances[up]:g}, sharpness is {readout[up]:.3f} and the slope alone gives "
    f"{slope_term[up]:.3f}.",
    alt="Sharpness and its slope term, against the distance from the flat minimum.",
)

# %% [markdown]
# On the wall, sharpness is several times what it is on the floor of the same well, and the slope accounts for nearly
# all of it. So while the marker is on a wall, the live figure's **Sharpness** says little about curvature.
#
# Sampling can miss the worst direction but never beat it, so it gives too low an answer. Here a few dozen directions
# are plenty, because a circle is easy to search. With thousands of weights, nearly every random direction is almost at
# right angles to the worst one, so sampling would miss most of the rise.
#
# (toy-shift-both)=
# ### Only one well moved
#
# The flat well's gap was zero for a poor reason: the test surface never moved that well. A fair comparison shifts
# both.

# %%
fair_test = train.shifted(delta, both=True)
fair_gaps = fair_test.loss(floors) - train.loss(floors)
print("Gaps with both wells shifted: sharp {:.3f}, flat {:.3f}".format(*fair_gaps))

# %% [markdown]
# The flat well's gap is no longer zero, but it is still far smaller than the sharp well's. A short shift costs about
# $\tfrac12 \delta^\top \nabla^2 L\, \delta$, so equal shifts cost more where the curvature is larger. Choose **Both
# shifted** in the live figure to see the flat well's small gap.
#
# (toy-coordinates)=
# ### Equal shifts depend on the units
#
# But why should the shifts be equal? Distance between weights has no natural unit. Suppose that we store the weights
# differently, stretching the negative ones, where the sharp well lies, and squeezing the positive ones, where the flat
# well lies. Every model is still there, with the same training loss and the same test loss. Only the numbers that name
# it have changed.

# %%
units = 9
page.require(1e-6 <= units <= 1e6, "units must be from a millionth to a million.")


def stretch(w, factor):
    return np.where(w < 0, w * factor, w / factor)


def in_new_units(surface):
    return lambda v: surface.loss(stretch(v, 1 / units))


new_train, new_test = in_new_units(train), in_new_units(fair_test)
new_floors = stretch(floors, units)
new_gaps = new_test(new_floors) - new_train(new_floors)
new_sharpness = toy.sharpness(new_train, new_floors, rho=rho)

# %% tags=["hide-input"]
page.show(
    cut("The old sharp well", new_train, new_test, new_floors[0]),
    cut("The old flat well", new_train, new_test, new_floors[1]),
    caption=f"The same two minima, both shifted, after a stretch by {units:g}.",
    alt="For each well in the new units, the training curve, the test curve and a bar for the gap.",
)
columns = {
    "Gap": new_gaps,
    "Old sharpness": sharpness,
    "New sharpness": new_sharpness,
}
page.table(pd.DataFrame(columns, wells.index), "Gaps and sharpness.", "{:.3f}")

# %% [markdown]
# The wells have traded shapes and kept their gaps. The minimum that generalises badly is now the flatter of the two,
# so sharpness gives exactly the wrong advice. The reason is that we stretched the shifts along with the wells. It was
# the assumption of equal shifts that did the work.
#
# A defender of flatness has a fair reply. Training happens in one set of units and not in all of them, and in those
# units the shifts may well be about equal. But that is a claim about the data and the network. No measurement of
# sharpness can establish it.
#
# ## Which is better, and which will training find?
#
# On this surface the flat minimum does better on new data, and noisy training usually finds it. SAM finds it with less
# noise, though not with none. Yet flatness alone did not make the gap small. What mattered was how far each well moved
# *compared with its own width*, and we chose both.
#
# Our change of units was contrived, and you might hope that real networks offer nothing like it.
# [They have one built in](rescaling.py). But first, try the story for yourself on [a real network](playground.py).
#
# ## Exercises
#
# **1.** Predict the gap at the centre of a lone well of depth $A$ and width $s$ when it shifts by $\delta$. How far
# would the flat well have to move to lose the same share of its depth as the sharp well does?

# %% [markdown] tags=["solution"]
# The gap is $A\,(1 - e^{-\|\delta\|^2 / 2s^2})$, which is close to both gaps that we measured with both wells shifted.
# It depends on the shift only through $\|\delta\| / s$, so the flat well would have to move just as many of its own
# widths.

# %% tags=["solution"]
predicted = train.depths * (1 - np.exp(-((shift / np.array(train.widths)) ** 2) / 2))
print("Predicted gaps: sharp {:.3f}, flat {:.3f}".format(*predicted))
print(f"The sharp well moves {shift / sharp_width:.2f} widths.")

# %% [markdown]
# **2.** Turn the noise off. Predict the step size at which gradient descent stops settling in the sharp well, then test
# your prediction. Does a run that cannot settle leave the well?

# %% [markdown] tags=["solution"]
# The limit is $2/\lambda$. Descent settles just below that step size, and not above it. Yet even at twice that size
# it does not reach the flat well. The walls are less curved than the floor, so a run can bounce between them without
# climbing out.

# %% tags=["solution"]
limit = 2 / curvatures[0].max()
sizes = limit * np.array([0.98, 1.02, 2])
ends = np.array([toy.descend(train, start, step_size=size) for size in sizes])
left = np.linalg.norm(ends - sharp, axis=1)
for size, distance in zip(sizes, left, strict=True):
    print(f"A step size of {size:.4f} ends {distance:.3f} from the floor.")

# %% [markdown]
# **3.** SAM's radius decides which wells count as sharp. At the lower noise, find how the share of runs that escape
# depends on $\rho$, for the sharp well as it is and for one twice as wide.

# %% [markdown] tags=["solution"]
# The smallest radius empties the narrow well but not the wider one. Nor is larger always better: in both wells the
# largest radius does worse than the middle one. The radius has to suit the well, so it too depends on the units.

# %% tags=["solution"]
radii, by_radius = rho * np.array([0.3, 1, 2]), []
for width in (sharp_width, 2 * sharp_width):
    surface = toy.Surface(widths=(width, train.widths[1]))
    row = [share_in_flat(start, [low_noise], surface, few_runs, rho=r) for r in radii]
    by_radius.append(np.ravel(row))
    for radius, share in zip(radii, by_radius[-1], strict=True):
        print(f"Width {width:g}, radius {radius:g}: {share:.0%} escape")

# %% tags=["checks"]
rise = test.loss(start) / test.loss(crossing).max()
page.check("the marker is suddenly halfway up the wall", 0.4 < rise < 0.7)
points, kick = np.array([start, flat, *directions[:20]]), np.array([0.5, -1.0])
same = np.isclose(train.loss(points), loss(points))
page.check("flatlib has the same surface", same)
level = np.ptp(train.loss(floors)) < 0.01
page.check("The training loss hardly tells the wells apart", level)
page.check("leaves the sharp minimum high on the wall", 0.4 < gaps[0] < 0.8)
page.check("the two curves lie on top of each other", abs(gaps[1]) < 5e-4)
same = np.isclose(wells["Sharpness"], sharpness, atol=2e-3)
page.check("toy.sharpness gets the same answer", same)
larger = (wells.iloc[0] > wells.iloc[1]).drop("Training loss")
page.check("Both measures pick out the well with the large gap", larger)
ours = np.clip([step(w, kick, rho) for w in points], -3, 3)
same = np.isclose(ours, toy.step(train, points, kick, step_size=eta, rho=rho))
page.check("toy.descend takes this same step", same)
stuck = np.linalg.norm(trails[0] - sharp, axis=1) < 5 * sharp_width
page.check("SGD rattles around in the sharp well to the end", stuck)
arrived = in_flat_well(trails[1:]).any(axis=1)
page.check("it drifts down into the flat one. SAM gets there", arrived)
low, high, top = three.to_numpy()
page.check("SGD almost never escapes", low[0] < 0.05)
page.check("SAM nearly always does", low[1] > 0.9)
page.check("SGD has caught up", high[0] > max(0.5, high[1] - 0.05))
page.check("hardly any run leaves the flat well", high[2] > 0.95)
page.check("the strongest noise shakes many runs out of the flat well", top[2] < 0.8)
page.check("Our usual step is close to the limit", 1.5 < finer["ηλ"].iloc[0] < 2)
usual, finest = finer["Escape"].iloc[[0, -1]]
page.check("only about half as many runs escape", 0.4 * usual < finest < 0.6 * usual)
page.check("Minibatch noise follows the curvature", noise_ratio > 10)
page.check("lopsided on the wall", elongation > 2)
escaped = (real["From sharp"] > 0.5).tolist()
page.check("even batches of one stay in the sharp well", not escaped[0])
as_told = escaped[1:] == [False, True]
page.check("batches of one escape, and those with larger batches do not", as_told)
page.check("The flat well keeps its runs throughout", real["From flat"] > 0.95)

# %% tags=["checks"]
past = stall_distance - np.linalg.norm(saddle - sharp)
stall = [0 < past < 0.1, abs(stall_distance - rho) < 0.03]
page.check("stalls just past the saddle, one radius from the sharp minimum", stall)
inside = np.linalg.norm(looks - sharp, axis=1) < 2 * sharp_width
page.check("the look-ahead jumps the ridge and lands in the well again", inside)
hop, back = np.linalg.norm(quiet[-1] - quiet[[-2, -3]], axis=1)
hopping = [back < 1e-3 < hop, train.loss(quiet[-1]) > 0.5]
page.check("the run hops between two points, far above either floor", hopping)
freed = in_flat_well(toy.descend(train, quiet[-1], step_size=eta))
page.check("Plain descent from the same spot reaches the flat well", freed)
tripled = readout[up] > 3 * readout[0]
page.check("sharpness is several times what it is on the floor", tripled)
sloped = abs(slope_term[up] - readout[up]) < readout[up] / 10
page.check("the slope accounts for nearly all of it", sloped)
found_64 = share_found(64)
page.check("a few dozen directions are plenty", 0.99 < found_64 <= 1)
small = 5e-4 < fair_gaps[1] < fair_gaps[0] / 10
page.check("gap is no longer zero, but it is still far smaller", small)
traded = [new_sharpness[0] < new_sharpness[1], np.allclose(new_gaps, fair_gaps)]
page.check("The wells have traded shapes and kept their gaps", traded)
page.check("close to both gaps that we measured", abs(predicted - fair_gaps) < 0.01)
settles = (left < 1e-3) == (sizes < limit)
page.check("Descent settles just below that step size, and not above it", settles)
page.check("at twice that size it does not reach the flat well", ~in_flat_well(ends))
suited = [by_radius[0][0] > 0.9, by_radius[-1][0] < 0.1]
page.check("empties the narrow well but not the wider one", suited)
worse = [row[-1] < row[len(row) // 2] for row in by_radius]
page.check("the largest radius does worse than the middle one", worse)

# %% tags=["remove-cell"]
pairs = {
    "train_loss_{}": train.loss(floors),
    "gap_{}": gaps,
    "gap_{}_both_shifted": fair_gaps,
    "sharpness_{}": sharpness,
    "sharpness_{}_new_units": new_sharpness,
}
for key, pair in pairs.items():
    page.record(1e-6, **{key.format("sharp"): pair[0], key.format("flat"): pair[1]})
page.record(1e-6, readout_on_wall=readout[up], slope_term_on_wall=slope_term[up])
page.record(1e-6, step_times_curvature=eta * curvatures[0].max())
page.record(1e-6, found_by_64_directions=found_64)
page.record(0.01, minibatch_noise_ratio=noise_ratio)
page.record(0.01, minibatch_noise_elongation=elongation)
page.record(0.004, noiseless_sam_distance=stall_distance)
sgd, sam, stay, *_ = shares.rename("{:g}".format).to_dict().values()
page.record(0.01, sgd_escape=sgd, sgd_stays_flat=stay)
page.record(0.07, sam_escape=sam)  # SAM's noisy runs are chaotic, and SGD's are not
page.record(0.005, sgd_escape_quarter_step=finest)
page.record(0.015, minibatch_ends_flat=real.iloc[-1, 2:].tolist())
page.record(noiseless_sam_reaches_flat=in_flat_well(quiet[-1]))
page.record(most_end_flat=[low > 0.5, high > 0.5], most_minibatches_escape=escaped)
page.record(new_units_swap_sharpness=traded[0])
