// A ReLU network and its derivatives. An image is {pixels, label}. A function with a star pauses after each small piece
// of work, so that its caller can let the page breathe, and returns its result at the end.

// The Mersenne Twister, seeded as PyTorch seeds it, so that a seed means the same network here as in every chapter.
export function twister(seed) {
  const state = new Uint32Array(624);
  state[0] = seed;
  for (let i = 1; i < 624; i++) state[i] = Math.imul(1812433253, state[i - 1] ^ (state[i - 1] >>> 30)) + i;
  let i = 0;
  return () => {
    const next = (i + 1) % 624;
    const mixed = (state[i] & 0x80000000) | (state[next] & 0x7fffffff);
    let y = (state[i] = state[(i + 397) % 624] ^ (mixed >>> 1) ^ (mixed & 1 ? 0x9908b0df : 0));
    i = next;
    y ^= y >>> 11;
    y ^= (y << 7) & 0x9d2c5680;
    y ^= (y << 15) & 0xefc60000;
    return (y ^ (y >>> 18)) >>> 0;
  };
}

// A copy in the order of `torch.randperm`.
export function permuted(items, random) {
  const order = [...items];
  for (let i = 0; i < order.length - 1; i++) {
    const other = i + (random() % (order.length - i));
    [order[i], order[other]] = [order[other], order[i]];
  }
  return order;
}

// Weights, or a direction among them: one vector `all`, of which each layer is a view. A layer has a row for each input.
export function network(sizes, values = []) {
  const all = new Float64Array(sizes.slice(1).reduce((sum, width, l) => sum + (sizes[l] + 1) * width, 0));
  all.set(values);
  let used = 0;
  const take = (count) => all.subarray(used, (used += count));
  return { sizes, all, layers: sizes.slice(1).map((width, l) => ({ weight: take(sizes[l] * width), bias: take(width) })) };
}

// The weights that `nn.Linear` layers start with after `torch.manual_seed(seed)`.
export function initial(sizes, seed) {
  const net = network(sizes);
  const random = twister(seed);
  for (const [l, { weight, bias }] of net.layers.entries()) {
    const draw = () => ((random() & 0xffffff) / 2 ** 23 - 1) / Math.sqrt(sizes[l]);
    for (let j = 0; j < bias.length; j++) {
      for (let i = 0; i < sizes[l]; i++) weight[i * bias.length + j] = draw();
    }
    for (let j = 0; j < bias.length; j++) bias[j] = draw();
  }
  return net;
}

function inner(a, b) {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

function addScaled(target, factor, vector) {
  for (let i = 0; i < target.length; i++) target[i] += factor * vector[i];
}

function multiply(target, factor) {
  for (let i = 0; i < target.length; i++) target[i] *= factor;
}

// The places of a vector's entries that are not zero, with zeros' places added to make a multiple of four. Most pixels
// are blank, and the next two functions, which do nearly all the work, run twice as fast on four rows at a time.
const places = new Int32Array(4096);
const amounts = new Float64Array(4096);
function gather(input, width) {
  let count = 0;
  for (let i = 0; i < input.length; i++) {
    places[count] = i * width;
    amounts[count] = input[i];
    count += input[i] !== 0;
  }
  for (; count % 4; count++) places[count] = amounts[count] = 0;
  return count;
}

// output += input × weight
function addForward(output, weight, input) {
  const width = output.length;
  for (let k = gather(input, width) - 4; k >= 0; k -= 4) {
    const p = places[k], q = places[k + 1], r = places[k + 2], s = places[k + 3];
    const a = amounts[k], b = amounts[k + 1], c = amounts[k + 2], d = amounts[k + 3];
    for (let j = 0; j < width; j++) output[j] += a * weight[p + j] + b * weight[q + j] + c * weight[r + j] + d * weight[s + j];
  }
  return output;
}

// weight += the outer product of input and error
function addOuter(weight, input, error) {
  const width = error.length;
  for (let k = gather(input, width) - 4; k >= 0; k -= 4) {
    const p = places[k], q = places[k + 1], r = places[k + 2], s = places[k + 3];
    const a = amounts[k], b = amounts[k + 1], c = amounts[k + 2], d = amounts[k + 3];
    for (let j = 0; j < width; j++) {
      const amount = error[j];
      weight[p + j] += a * amount;
      weight[q + j] += b * amount;
      weight[r + j] += c * amount;
      weight[s + j] += d * amount;
    }
  }
}

// target += weight × error, at the units that are on
function addBackward(target, weight, error, units) {
  for (let i = 0; i < target.length; i++) {
    if (!units[i]) continue;
    for (let j = 0; j < error.length; j++) target[i] += weight[i * error.length + j] * error[j];
  }
  return target;
}

const zerosLike = (vector) => new Float64Array(vector.length);

// Each layer's input, and last the logits.
export function activations({ layers }, pixels) {
  const values = [pixels];
  for (const [l, { weight, bias }] of layers.entries()) {
    const output = addForward(bias.slice(), weight, values[l]);
    if (l < layers.length - 1) for (let j = 0; j < output.length; j++) output[j] = Math.max(0, output[j]);
    values.push(output);
  }
  return values;
}

function softmax(logits) {
  const top = Math.max(...logits);
  const chances = logits.map((logit) => Math.exp(logit - top));
  multiply(chances, 1 / chances.reduce((sum, chance) => sum + chance));
  return chances;
}

// Carry a slope with respect to the logits back to every layer's output.
function errorsFrom({ layers }, values, last) {
  const errors = [last];
  for (let l = layers.length - 1; l > 0; l--) errors.unshift(addBackward(zerosLike(values[l]), layers[l].weight, errors[0], values[l]));
  return errors;
}

// Forward and backward for one of `count` images whose losses are averaged.
function backpropagate(net, { pixels, label }, count) {
  const values = activations(net, pixels);
  const chances = softmax(values.at(-1));
  return { values, chances, errors: errorsFrom(net, values, chances.map((chance, c) => (chance - (c === label)) / count)) };
}

function* eachOf(items, work) {
  const results = [];
  for (const item of items) if (results.push(work(item)) % 64 === 0) yield;
  return results;
}

export function* logitsOf(net, images) {
  return yield* eachOf(images, ({ pixels }) => activations(net, pixels).at(-1));
}

// The mean cross-entropy, after multiplying the logits by `factor`.
export function crossEntropy(logits, images, factor = 1) {
  const each = logits.map((row, n) => {
    const top = Math.max(...row);
    const total = row.reduce((sum, logit) => sum + Math.exp(factor * (logit - top)), 0);
    return Math.log(total) + factor * (top - row[images[n].label]);
  });
  return each.reduce((sum, loss) => sum + loss) / each.length;
}

export function* gradient(net, images, slope = network(net.sizes)) {
  slope.all.fill(0);
  yield* eachOf(images, (image) => {
    const { values, errors } = backpropagate(net, image, images.length);
    for (const [l, { weight, bias }] of slope.layers.entries()) {
      addOuter(weight, values[l], errors[l]);
      addScaled(bias, 1, errors[l]);
    }
  });
  return slope;
}

// One step of descent, with the gradient taken `radius` uphill. `spare` is two networks to work in.
export function* samStep(net, images, step, radius, [slope, ahead] = [network(net.sizes), network(net.sizes)]) {
  yield* gradient(net, images, slope);
  if (radius) {
    ahead.all.set(net.all);
    addScaled(ahead.all, radius / (Math.sqrt(inner(slope.all, slope.all)) + 1e-12), slope.all);
    yield* gradient(ahead, images, slope);
  }
  addScaled(net.all, -step, slope.all);
  yield;
}

// The Hessian's trace, exactly. Along a single weight the logits are straight, so only the softmax bends the loss.
export function* hessianTrace(net, images) {
  const each = yield* eachOf(images, ({ pixels }) => {
    const values = activations(net, pixels);
    const chances = softmax(values.at(-1));
    const reach = values.map((input) => inner(input, input) + 1);
    return chances.reduce((sum, chance, c) => {
      const errors = errorsFrom(net, values, chances.map((other, k) => (k === c) - other));
      return sum + chance * errors.reduce((part, error, l) => part + reach[l] * inner(error, error), 0);
    }, 0);
  });
  return each.reduce((sum, value) => sum + value) / each.length;
}

// A function that multiplies by the Hessian. It follows how each quantity of the backward pass moves along a direction.
export function* hessian(net, images) {
  const passes = yield* eachOf(images, (image) => backpropagate(net, image, images.length));
  return function* (vector) {
    const direction = network(net.sizes, vector);
    const product = network(net.sizes);
    yield* eachOf(passes, ({ values, chances, errors }) => {
      const moved = [[]]; // the pixels stay put
      for (const [l, { weight, bias }] of direction.layers.entries()) {
        const output = addForward(addForward(bias.slice(), weight, values[l]), net.layers[l].weight, moved[l]);
        moved.push(l < errors.length - 1 ? output.map((value, j) => (values[l + 1][j] ? value : 0)) : output);
      }
      const mean = inner(chances, moved.at(-1));
      let change = chances.map((chance, c) => (chance * (moved.at(-1)[c] - mean)) / images.length);
      for (let l = errors.length - 1; l >= 0; l--) {
        addOuter(product.layers[l].weight, values[l], change);
        addScaled(product.layers[l].bias, 1, change);
        if (!l) break;
        addOuter(product.layers[l].weight, moved[l], errors[l]);
        change = addBackward(zerosLike(values[l]), net.layers[l].weight, change, values[l]);
        addBackward(change, direction.layers[l].weight, errors[l], values[l]);
      }
    });
    return product.all;
  };
}

function unit(vector) {
  multiply(vector, 1 / (Math.sqrt(inner(vector, vector)) || 1));
  return vector;
}

// The top eigenvector of a small symmetric matrix. Shift it to be positive, and square it until one direction is left.
function leading(matrix) {
  const size = (rows) => Math.hypot(...rows.flat());
  const shift = size(matrix) || 1;
  let power = matrix.map((row, i) => row.map((value, j) => value / shift + 2 * (i === j)));
  for (let k = 0; k < 40; k++) {
    const [rows, divisor] = [power, size(power) ** 2];
    power = rows.map((row) => rows.map((other) => inner(row, other) / divisor));
  }
  return unit(power.reduce((longest, row) => (inner(row, row) > inner(longest, longest) ? row : longest)));
}

// The largest eigenvalue of a symmetric map, and its vector, by Lanczos's method. It stops when the vector's residual is
// under `tolerance` times the value, and starts afresh from its best guess every few products.
export function* topEigen(times, start, tolerance) {
  let best = { vector: unit(start.slice()) };
  for (let cycle = 0; cycle < 40; cycle++) {
    const [basis, matrix] = [[best.vector], []];
    for (let k = 0; k < 10; k++) {
      const next = yield* times(basis[k]);
      const overlaps = basis.map((vector) => inner(vector, next));
      for (const [i, vector] of basis.entries()) addScaled(next, -overlaps[i], vector);
      for (const [i, row] of matrix.entries()) row.push(overlaps[i]);
      matrix.push(overlaps);
      const mix = leading(matrix);
      const value = inner(mix, matrix.map((row) => inner(row, mix)));
      const settled = !(Math.sqrt(inner(next, next)) * Math.abs(mix[k]) > tolerance * Math.abs(value));
      if (settled || k === 9) best = { value, vector: zerosLike(next) };
      if (settled || k === 9) for (const [i, vector] of basis.entries()) addScaled(best.vector, mix[i], vector);
      if (settled) return best;
      basis.push(unit(next));
    }
  }
  return best;
}

export function randomVector(length) {
  const random = twister(0);
  return Float64Array.from({ length }, () => random() / 2 ** 31 - 1);
}

// The tenth percentile of the right class's lead, over the product of the layers' spectral norms.
export function* spectralMargin(net, logits, images, tolerance) {
  const leads = logits.map((row, n) => row[images[n].label] - Math.max(...row.filter((_, c) => c !== images[n].label)));
  leads.sort((a, b) => a - b);
  const place = 0.1 * (leads.length - 1);
  let margin = leads[Math.floor(place)] + (place % 1) * (leads[Math.ceil(place)] - leads[Math.floor(place)]);
  for (const [l, { weight, bias }] of net.layers.entries()) {
    const all = new Float64Array(net.sizes[l]).fill(1);
    function* gram(vector) {
      yield;
      return addForward(zerosLike(bias), weight, addBackward(zerosLike(all), weight, vector, all));
    }
    margin /= Math.sqrt((yield* topEigen(gram, randomVector(bias.length), tolerance)).value);
  }
  return margin;
}

// A copy with the same outputs, whose first layer is `beta` times louder and is heard `beta` times less.
export function rescaled(net, beta) {
  const copy = network(net.sizes, net.all);
  multiply(copy.layers[0].weight, beta);
  multiply(copy.layers[0].bias, beta);
  multiply(copy.layers[1].weight, 1 / beta);
  return copy;
}
