// Random numbers and linear algebra for the playground. A matrix is a list of rows, and a row is a plain array, which
// browsers run through about twice as fast as a typed one. A function with a star pauses after each small piece of
// work, so that its caller can let the page breathe, and returns its result at the end.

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

const ZEROS = Array.from({ length: 1024 }, () => 0.5).fill(0); // the 0.5 has them stored as floats
const zeros = (length) => ZEROS.slice(0, length);
const blank = (matrix) => matrix.map((row) => zeros(row.length));
const copyOf = (matrix) => matrix.map((row) => row.slice());
const sum = (values) => values.reduce((total, value) => total + value, 0);

function inner(a, b) {
  let total = 0;
  for (let j = 0; j < a.length; j++) total += a[j] * b[j];
  return total;
}

// The inner product of two matrices, each taken as one long vector.
function overlap(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += inner(a[i], b[i]);
  return total;
}

// target = keep × target + factor × matrix
function blend(target, keep, factor = 0, matrix = target) {
  for (let i = 0; i < target.length; i++) {
    const row = target[i], other = matrix[i];
    for (let j = 0; j < row.length; j++) row[j] = keep * row[j] + factor * other[j];
  }
  return target;
}

const unit = (matrix) => blend(matrix, 1 / (Math.sqrt(overlap(matrix, matrix)) || 1));

export function randomLike(matrix) {
  const random = twister(0);
  return matrix.map((row) => row.map(() => random() / 2 ** 31 - 1));
}

// A vector's entries that are not zero, then `last`, which a bias multiplies. Most pixels are blank, so this saves much.
// The list is padded to a multiple of four for the next two functions, which do nearly all the work.
export function sparse(vector, last) {
  const [places, amounts] = [[], zeros(0)];
  for (let i = 0; i <= vector.length || places.length % 4; i++) {
    if (i < vector.length && vector[i] === 0) continue;
    places.push(Math.min(i, vector.length));
    amounts.push(i < vector.length ? vector[i] : i === vector.length ? last : 0);
  }
  return { places, amounts };
}

// output += input × matrix
function addForward(output, matrix, { places, amounts }) {
  for (let k = 0; k < places.length; k += 4) {
    const p = matrix[places[k]], q = matrix[places[k + 1]], r = matrix[places[k + 2]], s = matrix[places[k + 3]];
    const a = amounts[k], b = amounts[k + 1], c = amounts[k + 2], d = amounts[k + 3];
    for (let j = 0; j < output.length; j++) output[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j];
  }
  return output;
}

// matrix += the outer product of input and error
function addOuter(matrix, { places, amounts }, error) {
  for (let k = 0; k < places.length; k += 4) {
    const p = matrix[places[k]], q = matrix[places[k + 1]], r = matrix[places[k + 2]], s = matrix[places[k + 3]];
    const a = amounts[k], b = amounts[k + 1], c = amounts[k + 2], d = amounts[k + 3];
    for (let j = 0; j < error.length; j++) {
      const amount = error[j];
      p[j] += a * amount;
      q[j] += b * amount;
      r[j] += c * amount;
      s[j] += d * amount;
    }
  }
}

// target += matrix × error, at the places that a sparse input has
function addBackward(target, matrix, { places }, error) {
  for (let k = 0; places[k] < target.length; k++) target[places[k]] += inner(matrix[places[k]], error);
  return target;
}

// The top eigenvector of a small symmetric matrix. Shift it to be positive, and square it until one direction is left.
function leading(matrix) {
  let power = unit(copyOf(matrix));
  for (const [i, row] of power.entries()) row[i] += 2;
  for (let k = 0; k < 24; k++) power = unit(power.map((row, _, rows) => rows.map((other) => inner(row, other))));
  return unit([power.reduce((longest, row) => (inner(row, row) > inner(longest, longest) ? row : longest))])[0];
}

// Up to `most` steps of Lanczos's method. The residual bounds the distance from `value` to an eigenvalue.
function* lanczos(times, start, tolerance, most) {
  const basis = [unit(copyOf(start))];
  const small = []; // the map, within the span of the basis
  for (;;) {
    const next = yield* times(basis.at(-1));
    const overlaps = basis.map((vector) => overlap(vector, next));
    for (const [i, vector] of basis.entries()) blend(next, 1, -overlaps[i], vector);
    for (const [i, row] of small.entries()) row.push(overlaps[i]);
    small.push(overlaps);
    const mix = leading(small);
    const value = inner(mix, small.map((row) => inner(row, mix)));
    const residual = Math.sqrt(overlap(next, next)) * Math.abs(mix.at(-1));
    const settled = !(residual > tolerance * Math.abs(value));
    if (settled || basis.length === most) {
      return { value, settled, vector: basis.reduce((total, vector, i) => blend(total, 1, mix[i], vector), blank(start)) };
    }
    basis.push(unit(next));
  }
}

// The largest eigenvalue of a symmetric map, to a relative `tolerance`, and its vector. `times` is a starred function.
export function* topEigen(times, start, tolerance) {
  let best = { vector: start };
  for (let k = 0; k < 30 && !best.settled; k++) best = yield* lanczos(times, best.vector, tolerance, 14);
  return best;
}
