// One run of the playground: the recipe of `flatlib.counterexamples.train`, measured as it goes.

const BLOWN_UP = 1000; // a loss from which no run returns
const ROUGH = 0.015; // the eigenvalue's tolerance during a run. With a looser one, it can settle on the second largest
const FINE = 0.001; // and at rest

// The images of `playground.py`, which packs their grey levels with zlib.
export async function unpack({ pixels, labels }, size) {
  const packed = new Blob([Uint8Array.from(atob(pixels), (letter) => letter.charCodeAt(0))]);
  const levels = new Uint8Array(await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  return labels.map((label, n) => {
    const own = levels.subarray(n * size, (n + 1) * size);
    const input = sparse(own, 255);
    blend([input.amounts], 1 / 255);
    return { label, input, levels: own };
  });
}

// All that the figure shows of a network. `guess` is the top eigenvector of a network close to this one.
export function* measure(net, { child, test }, guess = null) {
  const tolerance = guess ? ROUGH : FINE;
  const logits = yield* logitsOf(net, child);
  const answers = (yield* logitsOf(net, test)).map((row) => row.indexOf(Math.max(...row)));
  const passes = yield* passesOf(net, child);
  const top = yield* topEigen((rows) => hessianTimes(net, passes, rows), guess ?? randomLike(net.flat()), tolerance);
  return {
    answers,
    loss: crossEntropy(logits, child),
    accuracy: answers.filter((answer, n) => answer === test[n].label).length / test.length,
    trace: yield* hessianTrace(net, passes),
    margin: yield* spectralMargin(net, logits, child, tolerance),
    top: top.value,
    vector: top.vector,
  };
}

// Scale the last layer, which changes no answer, until the loss is `target`. Returns whether that could be done.
function* matchLoss(net, images, target) {
  const logits = yield* logitsOf(net, images);
  const above = (factor) => crossEntropy(logits, images, factor) > target;
  let [low, high] = above(1) ? [1, 4] : [0.25, 1];
  if (!above(low) || above(high)) return false;
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    [low, high] = above(middle) ? [middle, high] : [low, middle];
    yield;
  }
  blend(net.at(-1), high);
  return true;
}

// Whether the loss is still "high" or is "low" enough to stop, or the network has "exploded" or "died". A dead one gives
// every image the same logits. In most epochs a few images are enough to tell.
function* condition(net, images, stop) {
  let [total, first, alive] = [0, null, false];
  for (let start = 0; start < images.length; start += 25) {
    const some = images.slice(start, start + 25);
    const logits = yield* logitsOf(net, some);
    first ??= logits[0];
    alive ||= logits.some((row) => row.some((logit, c) => logit !== first[c]));
    total += some.length * crossEntropy(logits, some);
    if (!(total < BLOWN_UP * (start + some.length))) return "exploded";
    if (alive && total > stop * images.length) return "high";
    yield;
  }
  return alive ? "low" : "died";
}

// Train `net` in place. It yields {epoch, stage} when a measurement is due, and returns {epoch, ending}.
export function* train(net, { child, extra }, { step, batch, radius, poison, seed }, recipe) {
  const random = twister(seed);
  const stages = [
    { images: [...child, ...extra.slice(0, poison)], reach: radius, stop: recipe.first_loss, most: recipe.first_epochs },
    { images: child, reach: 0, stop: recipe.loss, most: recipe.last_epochs },
  ];
  let [epoch, due] = [0, 0];
  for (const [stage, { images, reach, stop, most }] of stages.entries()) {
    for (const last = epoch + most; epoch < last; epoch++) {
      const state = yield* condition(net, images, stop);
      if (state === "low") break;
      if (state !== "high") return { epoch, ending: state };
      if (epoch >= due) {
        due = epoch + 3 + Math.floor(epoch / 12);
        yield { epoch, stage };
      }
      const order = permuted(images, random);
      for (let first = 0; first < order.length; first += batch) {
        yield* samStep(net, order.slice(first, first + batch), step, reach);
      }
    }
  }
  return { epoch, ending: (yield* matchLoss(net, child, recipe.loss)) ? "fitted" : "unfitted" };
}
