# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The case for flatness
#
# Flatness has just had [a rough five minutes](playground.py). Why, then, do so many people believe in it? There are
# three good reasons. Real minima are astonishingly flat, gradient descent is pushed away from sharp ones, and flatness
# can *prove* that a network will generalise. This chapter makes that case as strongly as we can.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch
from scipy.optimize import brentq
from scipy.special import rel_entr
from torch.nn.functional import cross_entropy, linear
from torch.nn.utils import parameters_to_vector

import flatlib
from flatlib import data, networks, page, plots

page.setup()

# %% tags=["parameters"]
seed = 0  # of the starting weights and the noise
rates = [0.1, 0.2, 0.4]  # step sizes to compare
n_images = 10_000  # behind the bound
n_hidden = 32  # units in the network that we bound
n_steps = 600  # of training for that network
n_draws = 20_000  # noisy networks drawn to measure an error
delta = 0.05  # the chance that a bound may fail

# %% tags=["hide-input"]
page.require_count(0, 2**31, seed=seed)
page.require_count(8, 10_000, n_images=n_images)
page.require_count(1, 1024, n_hidden=n_hidden)
page.require_count(4, 10**6, n_steps=n_steps, n_draws=n_draws)
page.require(1e-12 <= delta < 1, "delta must be at least 1e-12, and below 1.")
sane = np.ndim(rates) == 1 and 1 <= len(set(rates)) == len(rates) <= 7
page.require(sane, "rates must list from 1 to 7 different step sizes.")
page.require([0.01 <= r <= 1 for r in rates], "rates must lie from 0.01 to 1.")


def digits(resample):
    split = data.split("mnist", resample=resample)
    return torch.tensor(split.child_inputs), torch.tensor(split.child_labels)


def minimum(sample, seed, rate=0.1, batch_size=250):
    rule = {"stop": 0.05, "check_every": 1, "max_epochs": round(200 / rate)}
    training = networks.Training(learning_rate=rate, batch_size=batch_size, **rule)
    [trained] = networks.train_cohort(*sample, [seed], training)
    page.require(trained.fitted, f"Seed {seed} stalls at {rate:g}: lower the rates.")
    return trained.model


few = digits(resample=0)
model = minimum(few, seed)
spectrum = flatlib.hessian_spectrum(model, *few, k=20)
top = spectrum.eigenvalues
stems = plots.panel(
    "The twenty largest", "Rank", "Curvature", xticks=[1, 5, 10, 15, 20]
)
stems.bar(np.arange(1, 21), top, color=plots.ORANGE)
page.show(
    stems,
    spectrum.plot(f"All {spectrum.size:,}"),
    caption="The curvatures at a minimum of a real network. The second panel estimates how many there are of each "
    "size, on a logarithmic scale.",
    alt="A few curvatures are large. The rest form a tall, narrow spike at zero.",
)

# %% [markdown]
# (case-minimum)=
# ## A minimum is a valley
#
# This network reads handwritten digits from MNIST {cite:p}`lecun1998`. It passes an image's 784 pixels through layers
# of 64 and 8 *units*, and gives each of the ten digits a score. A unit takes a weighted sum of the layer before, adds a
# constant called its *bias*, and replaces a negative result by zero. We trained it on 250 images. Its loss, the
# *cross-entropy*, is small when the right digit's score is far ahead. It never quite reaches zero, so we stopped at
# 0.05 and call that a minimum.
#
# The Hessian has an eigenvalue for each of the network's 50,850 weights, and together they are its *spectrum*. About
# ten stand out. Over 99% are smaller than a hundredth of the largest. The same picture, a few *outliers* beside a
# *bulk* at zero, turns up in far larger networks, and the outliers often number about as many as the classes
# {cite:p}`sagun2017,papyan2020`. Some of this is mere counting, since 250 images cannot pin down so many weights. But
# it means that a real minimum is no round well. It has a few steep walls and a vast level floor.
#
# How far does the floor go? We train two more networks, and walk to each in a straight line.

# %%
others = {
    "Same start, batches of 16": minimum(few, seed, batch_size=16),
    "Another start": minimum(few, seed + 1),
}
walks = {k: flatlib.loss_landscape(model, *few, towards=v) for k, v in others.items()}

# %% tags=["hide-input"]
axes = plots.panel("Between two minima", "Share of the way", "Training loss")
for (name, walk), style in zip(walks.items(), ["-", "--"], strict=True):
    axes.plot(walk.distances, walk.losses, style, label=name)
axes.set_ylim(0, 1.4 * axes.get_ylim()[1])
axes.legend(loc="upper center")
page.show(
    axes,
    caption="The loss on the straight line from our first network to two others.",
    alt="One line stays near zero all the way. The other climbs over a hill.",
)

# %% [markdown]
# Two runs from the same start end in the same valley, though only one of them was noisy. Another start ends behind a
# hill. Even that hill may belong to the straight line alone: {cite:t}`garipov2018` join such minima by bent paths on
# which accuracy hardly changes.
#
# (case-edge)=
# ## A large step cannot stay in a sharp valley
#
# What sets the steepness of the walls? Near a minimum the loss is a parabola along each of the Hessian's axes. On one
# with curvature $\lambda$, at a distance $u$ from the floor, the loss is $\tfrac12 \lambda u^2$ and the slope is
# $\lambda u$. So a step of size $\eta$ gives
#
# $$
# u \leftarrow u - \eta \lambda u = (1 - \eta\lambda)\, u.
# $$
#
# The distance shrinks only if $|1 - \eta\lambda| < 1$, which means $\lambda < 2/\eta$. Any sharper, and each step lands
# higher on the opposite wall. The limit applies to every axis, so descent can settle only where the *top eigenvalue* is
# below $2/\eta$. Let us watch it during training. Every step uses all 250 images, so there is no noise to take the
# credit.


# %%
def descend(sample, seed, rate):
    """The top eigenvalue on the way down, against steps taken times step size."""
    network, seen = networks.initial_network(seed), {}
    optimiser = torch.optim.SGD(network.parameters(), lr=rate)
    for step in range(round(200 / rate)):
        loss = cross_entropy(network(sample[0]), sample[1])
        if step % round(2 / rate) == 0 or loss <= 0.05:
            seen[step * rate] = flatlib.top_eigenvalue(network, *sample)
        if loss <= 0.05:
            break
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    page.require(loss <= 0.05, f"Descent stalls at {rate:g}: lower the rates.")
    print(f"Step size {rate:g}: {step} steps")
    return pd.Series(seen)


curves = {rate: descend(few, seed, rate) for rate in sorted(rates)}

# %% tags=["hide-input"]
panels, highest = [], max(2 / min(rates), *map(max, curves.values()))
for rate, curve in curves.items():
    labels = f"Step size {rate:g}", "Steps × step size", "Top eigenvalue"
    axes = plots.panel(*labels, size=(2.5, 2.4), ylim=(0, 1.1 * highest))
    axes.plot(curve, "o-", color=plots.ORANGE, markersize=3)
    axes.axhline(2 / rate, color=plots.INK, linestyle="--", linewidth=1)
    panels.append(axes)
page.show(
    *panels,
    caption="One network trained with each step size, until its loss is 0.05. The dashed line is 2/η.",
    alt="With the smallest step the top eigenvalue rises and falls below the line. With larger steps it meets the "
    "line, jumps about it, and ends below it.",
)

# %% [markdown]
# Left alone, training *sharpens* the network. The smallest step never meets its limit. The larger steps do, and are
# thrown back each time that they cross it. {cite:t}`cohen2021` found this in many networks, and named it the *edge of
# stability*. You can [watch it happen in the playground](#playground-steps). Towards the end the network grows sure of
# its answers, and the curvature sinks below the line. Here is where it ends on three other sets of 250 images, or
# *resamples*, each with a new seed.

# %%
ends = pd.DataFrame(columns=list(curves), dtype=float)
for resample in (1, 2, 3):
    sample = digits(resample)
    found = [minimum(sample, seed + resample, rate) for rate in curves]
    ends.loc[resample] = [flatlib.top_eigenvalue(each, *sample) for each in found]

# %% tags=["hide-input"]
shown = ends.rename(index="Resample {}".format, columns="Step {:g}".format)
shown.loc["Limit, 2/η"] = 2 / ends.columns
page.table(shown, "The top eigenvalue when the loss reaches 0.05.", "{:.1f}")

# %% [markdown]
# On every resample the largest step ends in the flattest minimum, and every run ends below its limit. So training has
# a real bias towards flatness, with a dial to set it. The argument limits only the sharpest direction, though
# [the trace falls too](#sam-rate). But why should a flat minimum do well on *new* images?
#
# (case-occam)=
# ## A short description cannot be a fluke
#
# The oldest answer is that a flat minimum takes few words to describe {cite:p}`hinton1993,hochreiter1997`. If a weight
# can move without harm, we need not write down its later digits. And a short description cannot hide a list of the
# training answers. Two steps make this exact.
#
# **One network.** Fix a network whose true error rate is $\varepsilon$, and draw $m$ independent images. Its mistakes
# are tosses of a coin. How likely is it to get lucky, and err on at most a share $a < \varepsilon$ of them? Take any
# sequence of tosses with $am$ mistakes, and compare its chance with the chance that a coin of rate $a$ would give it:
#
# $$
# \begin{gathered}
# \frac{\varepsilon^{am} (1 - \varepsilon)^{(1 - a)m}}{a^{am} (1 - a)^{(1 - a)m}}
# = e^{-m\,\mathrm{kl}(a, \varepsilon)}, \\
# \mathrm{kl}(a, \varepsilon) = a \ln\frac{a}{\varepsilon} + (1 - a) \ln\frac{1 - a}{1 - \varepsilon}.
# \end{gathered}
# $$
#
# The function $\mathrm{kl}$ is zero when the two rates agree, and grows as they part. With fewer mistakes the ratio is
# smaller still, and the second coin's chances add up to at most 1. So such luck has a chance of at most
# $e^{-m\,\mathrm{kl}(a, \varepsilon)}$.
#
# **Many networks.** Training picks its network after seeing the images, and among enough networks some will be lucky.
# So *before* we look, we list the candidates and give each a share $P(w)$, with the shares adding up to 1. This is the
# *prior*. We accept a small chance $\delta$ of being wrong, and allow network $w$ any luck that is likelier than
# $\delta P(w)$. The chance that *any* network exceeds its allowance is at most the sum of these, which is $\delta$.
# That step is called a *union bound*. So, except with chance $\delta$, every network whose training error
# $\hat\varepsilon$ flatters it has $e^{-m\,\mathrm{kl}(\hat\varepsilon, \varepsilon)} \ge \delta P(w)$, or
#
# $$
# \mathrm{kl}(\hat\varepsilon, \varepsilon) \le \frac{\ln (1/P(w)) + \ln (1/\delta)}{m}.
# $$
#
# This is *Occam's bound*. If we name networks with $b$ bits, each can have $P(w) = 2^{-b}$. So $\ln(1/P(w))$ is the
# length of the description, in units called *nats*, of which a bit is $\ln 2$. The right-hand side is a *budget*, and
# the guarantee is the largest true error that the budget allows. We will soon bound a network of about 25,000 weights
# that sorts 10,000 images into two classes. How long may its description be?


# %%
def worst_error(seen, budget):
    """The largest error rate whose kl from the rate that we saw is within budget."""

    def excess(true):
        return rel_entr(seen, true) + rel_entr(1 - seen, 1 - true) - budget

    almost = 1 - 1e-12
    return brentq(excess, seen, almost) if seen < 1 and excess(almost) > 0 else 1.0


for bits in (100, 1000, 25_000):
    budget = (bits * np.log(2) + np.log(1 / delta)) / n_images
    print(f"{bits:6,} bits, no training error: at most {worst_error(0, budget):.1%}")

# %% [markdown]
# Here is where flatness pays. Suppose that a weight could lie anywhere in a range $s$, and that we need it only to
# within $\sigma$. Then there are $s/\sigma$ values to choose from, and naming one costs $\ln(s/\sigma)$. A wider
# minimum is a shorter description, and so a better guarantee.
#
# But look at the last line of output. With 25,000 weights, even one bit for each gives a guarantee worse than guessing
# between two classes. Such a bound is *vacuous*. We need a way to spend a small fraction of a bit on a weight.
#
# (case-pac-bayes)=
# ## From one network to a cloud
#
# {cite:t}`hinton1993` saw how: add noise to the weights. Instead of one network we name a cloud of them, a distribution
# $Q$ called the *posterior*, and draw a fresh network for each prediction. Now $\hat\varepsilon$ and $\varepsilon$ are
# averages over the cloud. The description's length becomes the *Kullback–Leibler divergence*,
# $\mathrm{KL} = \mathbb E_Q \ln (Q/P)$, where $\mathbb E_Q$ averages over networks drawn from $Q$. For a single listed
# network that is $\ln(1/P(w))$ again, but a weight that is distributed just as the prior expects costs nothing. The
# *PAC-Bayes bound* {cite:p}`mcallester1999,seeger2002` says that, except with chance $\delta$, every cloud has
#
# $$
# \mathrm{kl}(\hat\varepsilon, \varepsilon) \le \frac{\mathrm{KL} + \ln (2\sqrt m/\delta)}{m}.
# $$
#
# To see why, call $f(w) = m\,\mathrm{kl}(\hat\varepsilon_w, \varepsilon_w)$ the luck of network $w$.
#
# 1. **Change the measure.** The mean of a logarithm is at most the logarithm of the mean. And averaging over $Q$ with
#    weight $P/Q$ is averaging over $P$. So
#
#    $$
#    \begin{aligned}
#    \mathbb E_Q f - \mathrm{KL} &= \mathbb E_Q \ln (e^f P/Q) \\
#    &\le \ln \mathbb E_P\, e^f.
#    \end{aligned}
#    $$
#
#    The right-hand side does not mention $Q$, which is why we may choose $Q$ after seeing the images.
# 2. **Average over training sets.** By the ratio above, $e^f$ turns the chance of $k$ mistakes into their chance under
#    a coin of rate $k/m$. So the mean of $e^f$ is the sum of those chances, whatever the network. For $m \ge 8$ that
#    sum is at most $2\sqrt m$ {cite:p}`maurer2004`. The prior ignores the images, so the same holds for
#    $\mathbb E_P\, e^f$.
# 3. **Allow for bad luck.** Like any positive quantity, $\mathbb E_P\, e^f$ exceeds $1/\delta$ times its mean with
#    chance at most $\delta$. If it does not, $\mathbb E_Q f \le \mathrm{KL} + \ln(2\sqrt m/\delta)$. Finally
#    $\mathrm{kl}$ is convex, so the $\mathrm{kl}$ of the cloud's mean errors is at most $\mathbb E_Q f / m$.
#
# Our clouds are Gaussian. The prior spreads each weight by $s$ around its random starting value $c_i$. The posterior
# spreads it by its own $\sigma_i$ around a trained value $w_i$. The divergence then has two parts. One is the
# *distance* travelled, in units of the spread, and the other is the *mismatch* between the noise and the spread:
#
# $$
# \begin{aligned}
# \mathrm{KL} = {} & \sum_i \frac{(w_i - c_i)^2}{2 s^2} \\
# + {} & \sum_i \Big( \ln\frac{s}{\sigma_i} + \frac{\sigma_i^2}{2 s^2} - \frac12 \Big).
# \end{aligned}
# $$


# %%
def divergence(mean, noise, centre, spread):
    """The two parts of the KL: distance and mismatch."""
    gap, ratio = (mean - centre) / spread, noise / spread
    return (gap**2 / 2).sum(), (ratio**2 / 2 - 1 / 2 - ratio.log()).sum()


def best_spread(mean, noise, centre):
    """The s at which the KL is least."""
    return ((mean - centre) ** 2 + noise**2).mean().sqrt()


# %% [markdown]
# Both parts are small if the noise, and the prior with it, can be wide. But noise raises the training loss, by about
# $\tfrac12 \sum_i \sigma_i^2\, \partial^2 L / \partial w_i^2$. With equal noise on all weights, that is $\sigma^2/2$
# times the Hessian trace. Only a flat minimum tolerates wide noise.
#
# (case-bound)=
# ## A guarantee, computed
#
# {cite:t}`dziugaite2017` showed that this bound can be far from vacuous for a real network, if one trains the cloud to
# make it small. We follow their idea on a small scale. The task is to tell the digits 0–4 from 5–9, given 10,000
# images. The network has one layer of 32 units, and so more than twice as many weights as images.
#
# We want a fresh network for each image, and there is a quick way to get one {cite:p}`kingma2015`. A weighted sum with
# Gaussian weights is itself Gaussian, so we can draw the sum and skip the weights.


# %%
def halves(images, labels):
    return torch.tensor(images[:n_images]), torch.tensor(labels[:n_images] // 5)


train = halves(*data.training_rows("mnist", 0, 10_000))
test = halves(*data.test_partition("mnist"))
sizes = [784 * n_hidden, n_hidden, 2 * n_hidden, 2]  # weights and biases, by layer


def start(seed):
    network = networks.initial_network(seed, [n_hidden], n_classes=2)
    return parameters_to_vector(network.parameters()).detach()


def noisy_scores(x, mean, noise):
    """Each image's two scores, from a network drawn for it alone."""
    means, variances = mean.split(sizes), (noise**2).split(sizes)
    for k in (0, 2):
        x, shape = x.relu() if k else x, (sizes[k + 1], -1)
        middle = linear(x, means[k].view(shape), means[k + 1])
        variance = linear(x**2, variances[k].view(shape), variances[k + 1])
        x = middle + variance.sqrt() * torch.randn_like(middle)
    return x


# %% [markdown]
# Since $\mathrm{kl}(a, \varepsilon) \ge 2(\varepsilon - a)^2$, the bound is roughly the training error plus
# $\sqrt{\mathrm{KL}/2m}$. We descend on that, with the loss standing in for the error. Adam, a form of gradient descent
# that gives each number its own step size, moves the weights and their noise together. Nothing in the proof depends on
# how well we do this.


# %%
def fit(sample, centre, fixed_mean=None):
    """The mean and the noise of a cloud with a small bound."""
    x, y = sample
    mean = centre.clone().requires_grad_() if fixed_mean is None else fixed_mean
    log_noise = torch.full_like(centre, -3).requires_grad_()
    optimiser = torch.optim.Adam([mean, log_noise], lr=0.02)
    for step in range(1, n_steps + 1):
        rows, noise = torch.randint(len(x), [250]), log_noise.exp()
        kl = sum(divergence(mean, noise, centre, best_spread(mean, noise, centre)))
        loss = cross_entropy(noisy_scores(x[rows], mean, noise), y[rows])
        optimiser.zero_grad()
        (loss + ((kl + 1) / (2 * len(x))).sqrt()).backward()  # 1 avoids a cusp at 0
        optimiser.step()
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / n_steps)
    return mean.detach(), log_noise.detach().exp()


torch.manual_seed(seed)
centre = start(seed)
mean, noise = fit(train, centre)

# %% [markdown]
# Two debts remain. We chose the prior's spread $s$ after seeing the images, which the proof forbids. So we fix a list
# of 1,000 spreads beforehand and share $\delta$ among them, a union bound that costs $\ln 1000$.
#
# And we cannot average over the whole cloud. We estimate its training error from fresh random pairs of an image and a
# network, a *Monte Carlo* estimate. Those mistakes are coin tosses too, so the bound for one network says how far out
# the estimate can be. It gets a fifth of $\delta$, and the PAC-Bayes bound gets the rest.

# %%
spreads = torch.logspace(-3, 2, 1000, dtype=torch.float64)


def error(sample, mean, noise):
    x, y = sample
    with torch.random.fork_rng():
        torch.manual_seed(seed + 2)  # draws that played no part in training
        draws = torch.randint(len(x), [n_draws]).split(1000)
        wrong = [noisy_scores(x[k], mean, noise).argmax(1) != y[k] for k in draws]
    return torch.cat(wrong).double().mean().item()


def certify(sample, mean, noise, centre, units=1.0):
    """Every term of the bound. The prior's spread is one of `spreads`, in `units`."""
    m, seen = len(sample[0]), error(sample, mean, noise)
    at_most = worst_error(seen, np.log(1 / (0.2 * delta)) / n_draws)
    cloud = [each.double() for each in (mean, noise, centre)]
    best = best_spread(*(each / units for each in cloud))
    spread = spreads[(spreads / best).log().abs().argmin()]
    distance, mismatch = map(float, divergence(*cloud, spread * units))
    nats = {"distance": distance, "mismatch": mismatch, "grid": np.log(len(spreads))}
    nats["confidence"] = np.log(2 * np.sqrt(m) / (0.8 * delta))
    budget = sum(nats.values()) / m
    bound = worst_error(at_most, budget)
    found = {"seen": seen, "monte_carlo": at_most - seen, **nats, "budget": budget}
    return pd.Series(found | {"inversion": bound - at_most, "bound": bound})


# %% [markdown]
# Only now do we look at the test images. As a second trial we swap the two sets, and begin again from a new seed.

# %%
first = certify(train, mean, noise, centre)
first["test"] = error(test, mean, noise)

cloud = fit(test, start(seed + 1))
second = certify(test, *cloud, start(seed + 1))
second["test"] = error(train, *cloud)

# %% tags=["hide-input"]
rows = {
    "distance": ("KL: distance", "{:,.0f}"),
    "mismatch": ("+ KL: mismatch", "{:,.0f}"),
    "grid": ("+ Choice of spread, ln 1000", "{:.1f}"),
    "confidence": (f"+ ln(2√m / {0.8 * delta:g})", "{:.1f}"),
    "budget": ("÷ m = budget", "{:.3f}"),
    "seen": ("Training error", "{:.1%}"),
    "monte_carlo": (f"+ Monte Carlo, δ = {0.2 * delta:g}", "{:.1%}"),
    "inversion": ("+ What the budget allows", "{:.1%}"),
    "bound": ("= Bound", "{:.1%}"),
    "test": ("Test error", "{:.1%}"),
}
terms = pd.DataFrame({"First": first, "Swapped": second})
shown = {name: terms.loc[key].map(form.format) for key, (name, form) in rows.items()}
page.table(
    pd.DataFrame(shown).T,
    f"The bound, term by term, for {len(mean):,} weights and m = {n_images:,} images. The first four rows are in "
    f"nats, and the errors are the noisy network's. Each bound holds with confidence {100 * (1 - delta):g}%.",
)

# %% [markdown]
# Without one test image, we have proved, with 95% confidence, that the noisy network errs on at most about a quarter of
# new images, where guessing would miss half. The test agrees, with room to spare: the bound is about three times the
# test error. And the whole description takes less than a tenth of a bit for each weight.
#
# Is it really flatness that bought this? Keep the trained weights, and turn their noise down or up.

# %%
factors = 2.0 ** np.arange(-4, 2.5, 0.5)
dial = pd.DataFrame({k: certify(train, mean, k * noise, centre) for k in factors}).T


# %% tags=["hide-input"]
def error_panel(title, x):
    axes = plots.panel(title, x, "Error", size=(4.4, 3), ylim=(0, 1.02))
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(
        lambda k, _: f"{k:g}" if k >= 1 else f"1/{1 / k:g}"
    )
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.axhspan(0.5, 1.02, color=plots.GREY, alpha=0.15, linewidth=0)
    return axes


axes = error_panel(
    "The price of precision", "Noise, as a multiple of the trained noise"
)
axes.plot(dial.bound, "o-", label="Bound")
axes.plot(dial.seen, "s--", label="Training error")
axes.legend(loc="upper right")
page.show(
    axes,
    caption="The same mean weights with less noise and more. In the grey band a bound is vacuous.",
    alt="Training error rises with the noise. The bound is U-shaped, and lowest near the trained noise.",
)

# %% [markdown]
# With less noise the network makes fewer mistakes, yet we can promise less. Had the minimum been eight times narrower,
# forcing us to use an eighth of the noise, the bound would be vacuous. The guarantee exists because the valley is wide.
#
# Two cautions belong beside it. It covers the noisy network, on images from the same source as the training set. And
# we trained that network to have a good bound. An ordinary one [is promised less](#case-ordinary).
#
# (case-rescaling)=
# ## Wide compared with what?
#
# The toy's flatness fell to a change of scale. Does the bound? Multiply our first layer's weights and biases by a
# positive number $\beta$. Each unit's output grows by $\beta$ too, so dividing the second layer's weights by $\beta$
# restores every score. This is *rescaling*: the same function, with other weights. We can leave the noise as it was,
# rescale it with the weights, or rescale the prior as well.

# %%
betas, rescaled = 2.0 ** np.arange(-4, 5), {}
for beta in betas:
    k = torch.tensor([beta, beta, 1 / beta, 1]).float()
    k = k.repeat_interleave(torch.tensor(sizes))  # a factor for each weight
    rescaled["Weights", beta] = certify(train, k * mean, noise, centre)
    rescaled["And noise", beta] = certify(train, k * mean, k * noise, centre)
    rescaled["And prior", beta] = certify(train, k * mean, k * noise, k * centre, k)
rescaled = pd.DataFrame(rescaled).T.eval("kl = distance + mismatch")

# %% tags=["hide-input"]
bounds = error_panel("The bound", "Factor β")
for way, style in {"Weights": "o-", "And noise": "s--", "And prior": "^:"}.items():
    bounds.plot(rescaled.bound[way], style, label=way)
bounds.legend(loc="upper center")
page.show(
    bounds,
    caption="The bound when the weights are rescaled alone, with their noise, or with the prior as well. At β = 1 "
    "nothing is rescaled.",
    alt="Rescaling the weights alone gives a steep V. With the noise, only the left arm is steep. With the prior too, "
    "the bound is a level line.",
)

# %% [markdown]
# Rescale the weights alone, and they pay twice: the same noise swamps whichever layer has shrunk, and they have moved
# far from the prior's centre. Rescale the noise too, and the cloud makes the very same mistakes as before, but it still
# pays in KL. The price is steep when we shrink the first layer, which has nearly all the weights. Their noise is now
# tiny, yet the prior must stay wide enough to reach them, so the mismatch is vast. Rescale the prior as well, and
# nothing changes at all.
#
# So the bound cannot be cheated. Each point in this figure, taken alone, is a true guarantee, and none is better than
# the one that we trained for. But look at what it rewards. It never asked for a wide minimum, only for one that is wide
# *compared with the prior*, and close to the prior's centre. The Hessian knows about neither.
#
# ## How strong is the case?
#
# Real minima are flat in almost every direction, larger steps make them flatter, and a cloud that is wide enough,
# and near enough to its start, comes with a proof that it generalises. That is more than a story.
#
# Yet most of what the proof charges for is distance travelled, measured in widths of the valley. The popular account
# keeps the width and forgets the distance, which leaves a length with no ruler. [The next chapter](rescaling.py) shows
# how badly that can go.
#
# ## Exercises
#
# (case-ordinary)=
# **1.** We trained our network to have a good bound. Train one in the ordinary way, keep its weights fixed, and fit
# only the noise. Is it a better network? Does it get a better guarantee?

# %% [markdown] tags=["solution"]
# Without noise the two are about equally good. The ordinary one has the worse guarantee, mostly because it has moved
# further from its start. So a bound can be true, and yet say little about which of two networks to use.

# %% tags=["solution"]
plain = networks.initial_network(seed, [n_hidden], n_classes=2)
optimiser = torch.optim.SGD(plain.parameters(), lr=0.1)
for batch in torch.randint(n_images, [800, 250]):
    optimiser.zero_grad()
    cross_entropy(plain(train[0][batch]), train[1][batch]).backward()
    optimiser.step()
weights = parameters_to_vector(plain.parameters()).detach()
_, its_noise = fit(train, centre, fixed_mean=weights)
ordinary = certify(train, weights, its_noise, centre)
ordinary["test"] = error(test, weights, its_noise)

both = pd.DataFrame({"Trained for the bound": first, "Ordinary": ordinary})
both.loc["noiseless"] = [error(test, each, 0 * noise) for each in (mean, weights)]
names = {"noiseless": "Test error", "test": "With noise", "bound": "Bound"}
page.table(both.loc[list(names)].rename(names), "The two networks.", "{:.1%}")

# %% [markdown]
# **2.** Replace the training labels by coin tosses. No network can then beat guessing on new images. What must happen
# to the bound? Predict it, then run `fit`.

# %% [markdown] tags=["solution"]
# It must be vacuous. Memorising the labels would cost more nats than it saves in errors, so the cloud does not even
# try.

# %% tags=["solution"]
coins = train[0], torch.randint(2, [n_images])
random = certify(coins, *fit(coins, centre), centre)
print(f"Training error {random.seen:.1%}, bound {random.bound:.1%}")

# %% tags=["checks"]
bulk = spectrum.weights[abs(spectrum.nodes) < top[0] / 100].sum()
page.check("About ten stand out", 7 <= (top > 3 * top[14]).sum() <= 12)
page.check("Over 99% are smaller than a hundredth of the largest", bulk > 0.99)
near, far = (walk.losses.max() for walk in walks.values())
page.check("from the same start end in the same valley", near < 0.06)
page.check("Another start ends behind a hill", far > 1)
peaks = [curve.max() * rate / 2 for rate, curve in curves.items()]
page.check("The smallest step never meets its limit", peaks[0] < 1)
page.check("The larger steps do", np.array(peaks[1:]) > 1)
sunk = [curve.iloc[-1] < 2 / rate for rate, curve in curves.items()]
page.check("the curvature sinks below the line", sunk)
flattest = ends.idxmin(axis=1) == max(rates)
page.check("the largest step ends in the flattest minimum", flattest)
page.check("every run ends below its limit", ends < 2 / ends.columns)
one_bit = worst_error(0, (25_000 * np.log(2) + np.log(1 / delta)) / n_images)
page.check("gives a guarantee worse than guessing", one_bit > 0.5)
page.check("more than twice as many weights as images", len(mean) > 2 * n_images)
page.check(
    "at most about a quarter of new images", terms.loc["bound"].between(0.2, 0.27)
)
slack = terms.loc["bound"] / terms.loc["test"]
page.check("about three times the test error", slack.between(2.5, 3.9))
bits = (terms.loc["distance"] + terms.loc["mismatch"]) / np.log(2)
page.check("less than a tenth of a bit for each weight", bits < len(mean) / 10)
quiet, tuned = dial.loc[1 / 8], dial.loc[1]
trade = [quiet.seen < tuned.seen, quiet.bound > tuned.bound]
page.check("makes fewer mistakes, yet we can promise less", trade)
page.check("the bound would be vacuous", quiet.bound > 0.5)

# %% tags=["checks"]
alone, noisy, whole = (
    rescaled.loc[way] for way in ("Weights", "And noise", "And prior")
)
swamped = alone.seen.iloc[[0, -1]] > 1.5 * first.seen
page.check("the same noise swamps whichever layer has shrunk", swamped)
page.check(
    "makes the very same mistakes as before", abs(noisy.seen - first.seen) < 1e-3
)
far = alone.distance.iloc[[0, -1]] > 3 * first.distance
page.check("they have moved far from the prior's centre", far)
vast = noisy.mismatch.iloc[0] > max(10 * first.mismatch, noisy.distance.iloc[0])
page.check("so the mismatch is vast", vast)
page.check("it still pays in KL", noisy.kl.drop(1) > noisy.kl[1])
page.check("steep when we shrink the first layer", noisy.bound.iloc[0] > 0.9)
page.check("nothing changes at all", abs(whole.bound - first.bound) < 1e-3)
page.check(
    "none is better than the one that we trained for",
    rescaled.bound > first.bound - 1e-3,
)
page.check(
    "most of what the proof charges for is distance",
    terms.loc["distance"] > terms.loc["budget"] * n_images / 2,
)
page.check("the two are about equally good", np.ptp(both.loc["noiseless"]) < 0.015)
page.check("has the worse guarantee", ordinary.bound > first.bound + 0.05)
extra = ordinary - first
page.check("mostly because it has moved further", extra.distance > extra.mismatch)
page.check("It must be vacuous", random.bound > 0.5)
page.check("the cloud does not even try", random.seen > 0.45)

# %% tags=["remove-cell"]
page.record(0.004, bound=terms.loc["bound"].to_dict(), ordinary_bound=ordinary.bound)
page.record(0.0015, test_error=terms.loc["test"].to_dict())
page.record(12, nats=terms.loc[["distance", "mismatch"]].to_dict())
page.record(0.015, rescaled_bounds=rescaled.bound.unstack(0).to_dict("list"))
page.record(0.1, top_eigenvalues=top[:10])
page.record(0.3, smallest_step_ends=ends.iloc[:, 0].tolist())
page.record(n_weights=len(mean))
