# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A real network
#
# Are flatter minima really better? [The toy](toy.py) said so, but we dug its wells ourselves. Here a network with
# 50,850 weights learns to read handwriting as you watch, and you can find out in five minutes. Press **Ordinary** to
# begin.
#
# (playground-ordinary)=
# (playground-steps)=
# (playground-sam)=
# (playground-rescaled)=
# (playground-poisoned)=
# (playground-wrong)=

# %% tags=["remove-input"]
from flatlib import page
from flatlib.widgets import playground

page.setup()
playground.playground_figure()

# %% [markdown]
# ## Five experiments
#
# Press the first five buttons in turn, and let each run finish.
#
# **1. [Ordinary](#playground-ordinary).** The loss falls until the network knows its 250 training digits by heart. On
# new digits it gets about three in four right, which is fair for so few examples. The run leaves a dot. Its height is
# that accuracy, and its place from left to right is the [Hessian trace](#toy-sharpness): the curvature of the loss,
# added up over every weight. If the popular account is right, dots further left should lie higher.
#
# **2. [Large steps](#playground-steps).** Watch the *top eigenvalue*, which is the curvature in the sharpest direction.
# It climbs to the dashed line at 2/step, and is thrown back each time that it gets far above. A large step cannot stay
# in a narrow valley, as [the next chapter](#case-edge) proves. This run uses every image in every step, so noise has no
# part in it. It ends flatter than the ordinary one, and a little better.
#
# **3. [SAM](#playground-sam).** Now we seek flat ground on purpose. After a slow start, SAM ends with about half the
# ordinary trace, and is better again. Three dots climb to the left, just as the story says.
#
# **4. [Rescaled](#playground-rescaled).** Here is the first crack. We take the ordinary network, multiply its first
# layer's weights by $\beta = 10$, and divide the next layer's by the same. The two changes cancel, so not one answer
# changes. Yet the trace is now more than ten times as large. Drag **Rescale by β**, and watch the copy slide sideways
# at the same height. Sharpness is partly a matter of units.
#
# **5. [Poisoned](#playground-poisoned).** A defender of flatness may say that nobody trains a network into such a
# lopsided state. So let us make a network that is really bad. We add 250 more images, each with a false label, and the
# network learns those too. It still gets every one of the true images right, but about half of the new ones wrong. Look
# at its mistakes: these are not hard digits. It is also sharper than the ordinary network, so this round goes to the
# story.
#
# ## The challenge
#
# If flatness is what makes a network generalise, the plot's shaded corner must stay empty. **Can you train a network
# that is flatter than the ordinary one, and fails?** You need a trace under 15 and a test accuracy under 60%. Try the
# sliders before you press the last button.

# %% [markdown] tags=["solution"]
# Poison makes a network bad, and SAM makes it flat. Nothing stops us from using both, as
# [Flat and wrong](#playground-wrong) does. For the first hundred epochs or so it seems to learn nothing, so be patient.
# It ends far flatter than the ordinary network, with the same loss on the same 250 images, and gets about half of new
# digits wrong.
#
# One readout does notice. The *margin* is the lead of the right answer over the runner-up, measured against the size of
# the weights. Rescaling leaves it alone, and poison cuts it by about half or more.
# [It can be fooled too](#counterexamples-attacks), but that takes another trick.

# %% [markdown]
# (playground-recipe)=
# ## Is the figure honest?
#
# Nothing in it is recorded, and nothing is shrunk. The digits are from MNIST {cite:p}`lecun1998`, with all their 784
# pixels, and the network is the one that we study for most of this book. It has two hidden layers, of 64 and 8 units.
# The only economy is to test on 2,000 of the 10,000 test images.
#
# A lower loss is usually a flatter one, so a fair race needs a finishing line. Every run first trains, with its poison
# and SAM, to a loss of 0.05. Then, if need be, it takes plain steps on the 250 true images alone, until their loss is
# 0.01. Last, we scale the final layer to make that loss exact, which changes no answer. The loss, the curvatures and
# the margin are always measured on those 250 images, so every dot stands for an equally good fit to the same data.
#
# The figure is written in JavaScript, from scratch. Let us run the same experiments in PyTorch, with the same starting
# weights and the same batches.

# %% tags=["parameters"]
seed = 0  # picks the starting weights and the order of the images
n_seeds = 3  # how many to try, counting from that one

# %% tags=["hide-input"]
# ruff: noqa: E402
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import cross_entropy

import flatlib
from flatlib import data, networks, plots

page.require_count(0, 1000, seed=seed)
page.require_count(1, 20, n_seeds=n_seeds)

# %%
digits = playground.images()
(x, y), (test_x, test_y) = digits["child"], digits["test"]


def examine(model):
    right = model(test_x).argmax(1) == test_y
    return {
        "accuracy": right.double().mean().item(),
        "trace": float(flatlib.hessian_trace(model, x, y)),
        "margin": flatlib.spectral_margin(model, x, y),
        "loss": cross_entropy(model(x), y).item(),
    }


def train(settings):
    try:
        return playground.train(settings)
    except ValueError as error:
        page.require(False, f"Try other settings: with {settings}, {error}.")


models = {}
for each in range(seed, seed + n_seeds):
    for name, settings in page.progress(playground.PRESETS.values(), f"Seed {each}"):
        if name == "Rescaled":
            model = flatlib.rescale(models["Ordinary", each], beta=settings.beta)
        else:
            model = train(replace(settings, seed=each))
        models[name, each] = model

results = pd.DataFrame({key: examine(model) for key, model in models.items()}).T
first = results.xs(seed, level=1)

# %% tags=["hide-input"]
headings = {"accuracy": "Test accuracy", "trace": "Trace", "margin": "Margin"}
formats = {"Test accuracy": "{:.1%}", "Trace": "{:.1f}", "Margin": "{:.3f}"}
shown = first[list(headings)].rename(columns=headings)
page.table(shown, "The six buttons, in PyTorch. Compare your own readouts.", formats)

# %% [markdown]
# Your readouts should be close to these. The browser keeps more decimal places than PyTorch does here, and the rougher
# runs magnify such differences, so a poisoned network may be a point or two away. One seed could also be luck, so here
# are the others.

# %% tags=["hide-input"]
frame = {"xscale": "log", "size": (5.6, 3.2), "ylim": (35, 85)}
axes = plots.panel("", "Hessian trace", "Test accuracy (%)", **frame)
looks = {
    "Ordinary": ("o", plots.GREY),
    "Large steps": ("^", plots.SKY),
    "SAM": ("D", plots.BLUE),
    "Rescaled": ("x", plots.GREY),
    "Poisoned": ("v", plots.GOLD),
    "Flat and wrong": ("s", plots.ORANGE),
}
for name, (marker, colour) in looks.items():
    rows = results.loc[name]
    axes.plot(rows.trace, 100 * rows.accuracy, marker, c=colour, label=name)
axes.xaxis.set_major_formatter("{x:g}")
axes.legend(loc="lower right", handletextpad=0)
page.show(
    axes,
    caption="The same six experiments, with a mark for each seed.",
    alt="Ordinary networks, large steps and SAM lie high, from right to left. Rescaled copies lie as high, far to the "
    "right. Poisoned networks lie low, and those trained with SAM lie low and to the left.",
)

# %% [markdown]
# The picture holds. On honest data, larger steps and SAM flatten the minimum every time, and usually gain a point or
# two. With poison, SAM flattens it and the network still fails.
#
# ## So, are flatter minima better?
#
# Often, as long as we train honestly and leave the units alone. But a sharp network can be as good as a flat one, and a
# flat one can be terrible. You have just made both.
#
# The rest of the book asks what to make of that. Flatness has [a stronger case](case.py) than we have heard so far.
# Rescaling has [more to teach](rescaling.py), and there is [a rival explanation](feasibility.py) that it cannot touch.
# In the end we will [try our poison on the rival too](counterexamples.py).
#
# ## Exercises
#
# **1.** The toy says that noise shakes training out of sharp minima, and smaller batches are noisier. Start from
# **Ordinary** and set the batch size to 8. Where will the dot land?

# %% [markdown] tags=["solution"]
# It lands to the left of the ordinary one, as the toy predicts. [A later chapter](#sam-story) tries this on thousands
# of networks.

# %% tags=["solution"]
noisy = examine(train(playground.Settings(batch=8, seed=seed)))
print(f"Trace {noisy['trace']:.1f}, test accuracy {noisy['accuracy']:.1%}")

# %% [markdown]
# **2.** If larger steps are better, why not take huge ones? Start from **Large steps**, and set the step size to 2.

# %% [markdown] tags=["solution"]
# The limit 2/step is now 1, which the curvature passes almost at once. The run is thrown so far that it never learns.
# Here is the same descent in PyTorch, beside the step that works.


# %% tags=["solution"]
def descend(step, epochs=60):
    """The top eigenvalue every third epoch, and the last loss."""
    model, tops = networks.initial_network(seed), []
    optimiser = torch.optim.SGD(model.parameters(), lr=step)
    for epoch in range(epochs):
        if epoch % 3 == 0:
            tops.append(float(flatlib.top_eigenvalue(model, x, y)))
        optimiser.zero_grad()
        loss = cross_entropy(model(x), y)
        loss.backward()
        optimiser.step()
    return np.array(tops), loss.item()


descents = {step: descend(step) for step in (0.3, 2)}
for step, (_, loss) in descents.items():
    print(f"Step {step}: the loss after 60 epochs is {loss:.2f}")

# %% tags=["checks"]
usual, steps, sam, copy, poisoned, wrong = (row for _, row in first.iterrows())
page.check("it gets about three in four right", abs(usual.accuracy - 0.75) < 0.03)
hover = np.median(descents[0.3][0][7:]) / (2 / 0.3)
climbs = [descents[0.3][0][0] < 1, 0.8 < hover < 1.5]
page.check("It climbs to the dashed line at 2/step", climbs)
gains = [steps.trace < usual.trace, 0 < steps.accuracy - usual.accuracy < 0.04]
page.check("It ends flatter than the ordinary one, and a little better", gains)
gains = [0.4 < sam.trace / usual.trace < 0.6, sam.accuracy > steps.accuracy]
page.check("about half the ordinary trace, and is better again", gains)
page.check("Three dots climb to the left", sam.trace < steps.trace < usual.trace)
before, after = (models[n, seed](test_x).argmax(1) for n in ("Ordinary", "Rescaled"))
page.check("so not one answer changes", torch.equal(before, after))
page.check("more than ten times as large", copy.trace > 10 * usual.trace)
fits = torch.equal(models["Poisoned", seed](x).argmax(1), y)
half = [fits, abs(poisoned.accuracy - 0.5) < 0.06]
page.check("every one of the true images right, but about half", half)
page.check("It is also sharper than the ordinary", poisoned.trace > usual.trace)
ordinary = data.results("counterexamples").query("kind == 'ordinary'")
ordinary = ordinary[ordinary.dataset == "mnist"]
flattest = min(usual.trace, ordinary.hessian_trace.quantile(0.1))
page.check("flatter than the ordinary one, and fails", flattest > 15)
page.check(
    "a trace under 15 and a test accuracy under 60%", playground.TARGET == (15, 0.6)
)
page.check("It ends far flatter than the ordinary", wrong.trace < 15)
page.check("gets about half of new digits wrong", abs(wrong.accuracy - 0.5) < 0.1)
page.check("Rescaling leaves it alone", np.isclose(copy.margin, usual.margin, 1e-4))
cut = max(poisoned.margin, wrong.margin) < 0.6 * usual.margin
page.check("poison cuts it by about half or more", cut)

# %% tags=["checks"]
page.check("an equally good fit to the same data", abs(results.loss - 0.01) < 1e-5)
size = sum(weight.numel() for weight in models["Ordinary", seed].parameters())
page.check("a network with 50,850 weights", size == 50_850)
trace, accuracy = (results[column].unstack(0) for column in ("trace", "accuracy"))
flatter = trace[["Large steps", "SAM", "Flat and wrong"]].lt(trace.Ordinary, axis=0)
failing = accuracy[["Poisoned", "Flat and wrong"]] < 0.6
page.check("The picture holds", [flatter.all(axis=None), failing.all(axis=None)])
gained = accuracy[["Large steps", "SAM"]].sub(accuracy.Ordinary, axis=0)
page.check("usually gain a point or two", 0.005 < np.median(gained) < 0.03)
page.check("It lands to the left of the ordinary one", noisy["trace"] < usual.trace)
thrown = [descents[2][0][:3].max() > 1, descents[2][1] > 2]
page.check("The run is thrown so far that it never learns", thrown)

# %% tags=["remove-cell"]
page.record(0.04, accuracy=first.accuracy.to_dict())
page.record(0.01, ordinary={"trace": usual.trace, "margin": usual.margin})
page.record(challenge_met=bool(wrong.trace < 15 and wrong.accuracy < 0.6))
