// A ReLU network and its derivatives. A network is a list of layers. A layer has a row of weights for each input, and
// its biases as a last row. An image is {input, label}, where the input is its pixels made `sparse`.

// The weights that `nn.Linear` layers start with after `torch.manual_seed(seed)`.
export function initial(sizes, seed) {
  const random = twister(seed);
  return sizes.slice(1).map((width, l) => {
    const draw = () => ((random() & 0xffffff) / 2 ** 23 - 1) / Math.sqrt(sizes[l]);
    const layer = Array.from({ length: sizes[l] + 1 }, () => zeros(width));
    for (let j = 0; j < width; j++) for (let i = 0; i < sizes[l]; i++) layer[i][j] = draw();
    for (let j = 0; j < width; j++) layer[sizes[l]][j] = draw();
    return layer;
  });
}

// The rows of all layers, as `net.flat()` gives them, back in layers.
function layered(rows, net) {
  let used = 0;
  return net.map((layer) => rows.slice(used, (used += layer.length)));
}

// Each layer's input, and the logits.
function forward(net, input) {
  const inputs = [input];
  for (let l = 0; ; l++) {
    const output = addForward(zeros(net[l][0].length), net[l], inputs[l]);
    if (l === net.length - 1) return { inputs, logits: output };
    for (let j = 0; j < output.length; j++) if (output[j] < 0) output[j] = 0;
    inputs.push(sparse(output, 1));
  }
}

function softmax(logits) {
  const top = Math.max(...logits);
  const weights = logits.map((logit) => Math.exp(logit - top));
  return blend([weights], 1 / sum(weights))[0];
}

// Carry a slope with respect to the logits back to every layer's output.
function backward(net, inputs, last) {
  const errors = [last];
  for (let l = net.length - 1; l > 0; l--) errors.unshift(addBackward(zeros(net[l].length - 1), net[l], inputs[l], errors[0]));
  return errors;
}

// Both passes, for one of `count` images whose losses are averaged.
function backpropagate(net, { input, label }, count) {
  const { inputs, logits } = forward(net, input);
  const chances = softmax(logits);
  const slope = chances.map((chance, c) => (chance - (c === label ? 1 : 0)) / count);
  return { inputs, chances, errors: backward(net, inputs, slope) };
}

function* eachOf(items, work) {
  const results = [];
  for (const item of items) if (results.push(work(item)) % 100 === 0) yield;
  return results;
}

export function* logitsOf(net, images) {
  return yield* eachOf(images, ({ input }) => forward(net, input).logits);
}

// The mean cross-entropy, after multiplying the logits by `factor`.
export function crossEntropy(logits, images, factor = 1) {
  const losses = logits.map((row, n) => {
    const top = Math.max(...row);
    return Math.log(sum(row.map((logit) => Math.exp(factor * (logit - top))))) + factor * (top - row[images[n].label]);
  });
  return sum(losses) / losses.length;
}

export function* gradient(net, images) {
  const slope = net.map(blank);
  yield* eachOf(images, (image) => {
    const { inputs, errors } = backpropagate(net, image, images.length);
    for (let l = 0; l < net.length; l++) addOuter(slope[l], inputs[l], errors[l]);
  });
  return slope;
}

// One step of descent, in place, with the gradient taken `radius` uphill.
export function* samStep(net, images, step, radius) {
  let slope = yield* gradient(net, images);
  if (radius) {
    const reach = radius / (Math.sqrt(sum(slope.map((layer) => overlap(layer, layer)))) + 1e-12);
    slope = yield* gradient(slope.map((layer, l) => blend(layer, reach, 1, net[l])), images);
  }
  for (const [l, layer] of net.entries()) blend(layer, 1, -step, slope[l]);
  yield;
}

export function* passesOf(net, images) {
  return yield* eachOf(images, (image) => backpropagate(net, image, images.length));
}

// The Hessian's trace, exactly. Along a single weight the logits are straight, so only the softmax bends the loss.
export function* hessianTrace(net, passes) {
  const traces = yield* eachOf(passes, ({ inputs, chances }) => {
    const lengths = inputs.map(({ amounts }) => inner(amounts, amounts));
    const byClass = chances.map((_, c) => {
      const errors = backward(net, inputs, chances.map((chance, k) => (k === c ? 1 : 0) - chance));
      return inner(lengths, errors.map((error) => inner(error, error)));
    });
    return inner(chances, byClass);
  });
  return sum(traces) / traces.length;
}

// The Hessian times a direction, both as lists of rows. It follows how each quantity of both passes moves.
export function* hessianTimes(net, passes, rows) {
  const direction = layered(rows, net);
  const product = net.map(blank);
  yield* eachOf(passes, ({ inputs, chances, errors }) => {
    const moved = [null]; // the pixels stay put
    let output = addForward(zeros(errors[0].length), direction[0], inputs[0]);
    for (let l = 1; l < net.length; l++) {
      const { places } = inputs[l];
      moved.push({ places, amounts: places.map((place) => (place < output.length ? output[place] : 0)) });
      output = addForward(addForward(zeros(errors[l].length), direction[l], inputs[l]), net[l], moved[l]);
    }
    const mean = inner(chances, output);
    let change = chances.map((chance, c) => (chance * (output[c] - mean)) / passes.length);
    for (let l = net.length - 1; l > 0; l--) {
      addOuter(product[l], inputs[l], change);
      addOuter(product[l], moved[l], errors[l]);
      change = addBackward(zeros(net[l].length - 1), net[l], inputs[l], change);
      addBackward(change, direction[l], inputs[l], errors[l]);
    }
    addOuter(product[0], inputs[0], change);
  });
  return product.flat();
}

// A layer's largest singular value, without its biases.
function* spectralNorm(layer, tolerance) {
  const weights = layer.slice(0, -1);
  function* gram([vector]) {
    yield;
    return [addForward(zeros(vector.length), layer, sparse(weights.map((row) => inner(row, vector)), 0))];
  }
  return Math.sqrt((yield* topEigen(gram, randomLike(layer.slice(-1)), tolerance)).value);
}

// The tenth percentile of the right class's lead, over the product of the layers' spectral norms.
export function* spectralMargin(net, logits, images, tolerance) {
  const leads = logits.map((row, n) => row[images[n].label] - Math.max(...row.filter((_, c) => c !== images[n].label)));
  leads.sort((a, b) => a - b);
  const place = 0.1 * (leads.length - 1);
  let margin = leads[Math.floor(place)] + (place % 1) * (leads[Math.ceil(place)] - leads[Math.floor(place)]);
  for (const layer of net) margin /= yield* spectralNorm(layer, tolerance);
  return margin;
}

// A copy with the same outputs, whose first layer is `beta` times louder and is heard `beta` times less.
export function rescaled(net, beta) {
  const copy = net.map(copyOf);
  blend(copy[0], beta);
  blend(copy[1].slice(0, -1), 1 / beta);
  return copy;
}
