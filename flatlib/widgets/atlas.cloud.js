// The cloud: a mark for each network of one cell. A correlation is taken within resamples, so their offsets are removed.

// Each group's colour and number of corners, and any turn. Blue and orange are kept for right and wrong.
const MARKS = [[COLOURS.grey, 16], [COLOURS.pink, 4], [COLOURS.green, 3], [COLOURS.gold, 4, Math.PI / 4]];

export function networksOf(cohorts, cell) {
  return cell.groups.flatMap((places, group) =>
    places.flatMap((place) => {
      const { resample, test_accuracy, [cell.column]: values } = cohorts[place];
      const accuracies = test_accuracy.split(" ");
      return values.split(" ").map((value, index) => ({ group, resample, x: +value, y: 100 * accuracies[index] }));
    }),
  );
}

const average = (values) => values.reduce((sum, each) => sum + each) / values.length;

function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const place = share * (sorted.length - 1);
  return (sorted[Math.floor(place)] + sorted[Math.ceil(place)]) / 2;
}

// A map from each value of `key` to a summary of the networks that have it.
function byKey(networks, key, summary) {
  const names = [...new Set(networks.map((network) => network[key]))];
  return new Map(names.map((name) => [name, summary(networks.filter((network) => network[key] === name))]));
}

// Shift each resample so that its centre, the mean of its groups' medians, is the mean of all the centres.
export function aligned(networks, value) {
  const medians = (part) => byKey(part, "group", (group) => quantile(group.map(value), 0.5));
  const centres = byKey(networks, "resample", (part) => average([...medians(part).values()]));
  const common = average([...centres.values()]);
  return networks.map((network) => value(network) - centres.get(network.resample) + common);
}

// Each network's place in its own resample, from 0 to 100. Ties share a place.
export function percentiles(networks, value) {
  const orders = byKey(networks, "resample", (part) => part.map(value).sort((a, b) => a - b));
  return networks.map((network) => {
    const order = orders.get(network.resample);
    return (50 * (order.indexOf(value(network)) + order.lastIndexOf(value(network)) + 1)) / order.length;
  });
}

// Room for all the values, unless a few are so far out that they would squash the rest.
function reach(values) {
  const [least, low, high, most] = [0, 0.02, 0.98, 1].map((share) => quantile(values, share));
  const span = high - low || 1;
  return [Math.max(least - 0.06 * span, low - 0.3 * span), Math.min(most + 0.06 * span, high + 0.3 * span)];
}

function logTicks([low, high]) {
  const powers = Array.from({ length: Math.ceil(high - low) + 1 }, (_, step) => Math.floor(low) + step);
  const factors = high - low > 3 ? [1] : high - low > 1.8 ? [1, 3] : [1, 2, 5];
  const ticks = powers.flatMap((power) => factors.map((factor) => power + Math.log10(factor)));
  return ticks.filter((tick) => low <= tick && tick <= high);
}

// Where the networks go along one axis, and that axis as `axes` wants it.
function placed(networks, key, label, { asRanks, mayLog = false }) {
  const raw = (network) => network[key];
  if (asRanks) return { values: percentiles(networks, raw), label: `${label} (percentile)`, range: [-2, 102] };
  const [low, high] = [0.02, 0.98].map((share) => quantile(networks.map(raw), share));
  const log = mayLog && low > 0 && high > 6 * low;
  const values = aligned(networks, log ? (network) => Math.log10(network[key]) : raw);
  const range = reach(values);
  if (!log) return { values, range, label: key === "y" ? `${label} (%)` : label, ticks: roundTicks(...range, 6) };
  const format = (tick) => String(+(10 ** tick).toPrecision(2));
  return { values, range, label: `${label} (log scale)`, ticks: logTicks(range), format };
}

function mark({ ctx }, group, x, y, radius, { alpha = 1, hollow = false } = {}) {
  const [colour, corners, turn = 0] = MARKS[group];
  const size = radius * (1 + 3.5 / corners ** 2);
  ctx.save();
  Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, globalAlpha: alpha });
  ctx.beginPath();
  for (let corner = 0; corner <= corners; corner++) {
    const angle = Math.PI / 2 + ((2 * corner + 1) * Math.PI) / corners + turn;
    ctx.lineTo(x + size * Math.cos(angle), y + size * Math.sin(angle));
  }
  ctx[hollow ? "stroke" : "fill"]();
  ctx.restore();
}

// The centres of equal slices of the points, from left to right. A median height would leap between two clusters.
export function trend(points, slices) {
  const sorted = points.toSorted(([a], [b]) => a - b);
  return Array.from({ length: slices }, (_, slice) => {
    const part = sorted.slice((slice * sorted.length) / slices, ((slice + 1) * sorted.length) / slices);
    return [0, 1].map((axis) => average(part.map((point) => point[axis])));
  });
}

function drawLegend(view, groups, y) {
  let x = 6;
  groups.forEach((name, group) => {
    mark(view, group, x, y, 4);
    text(view, name, x + 9, y, { align: "left" });
    x += view.ctx.measureText(name).width + 27;
  });
}

function drawCloud(view, networks, { title, measure, groups, mean, asRanks }) {
  const x = placed(networks, "x", measure.name, { asRanks, mayLog: measure.sign < 0 });
  const y = placed(networks, "y", "Test accuracy", { asRanks });
  const legend = 22; // its height
  text(view, title, 0, 11, { align: "left", bold: true });
  drawLegend(view, groups, 11 + legend);
  view.ctx.translate(0, legend);
  const { toX, toY, left, right, top, bottom } = axes({ ...view, height: view.height - legend }, "", x, y);
  const [radius, alpha] = networks.length > 500 ? [2, 0.55] : networks.length > 150 ? [2.7, 0.7] : [3.3, 0.8];
  const points = networks.map(({ group }, index) => {
    const [across, down] = [toX(x.values[index]), toY(y.values[index])];
    const point = [Math.min(right, Math.max(left, across)), Math.min(bottom, Math.max(top, down))];
    mark(view, group, ...point, radius, { alpha, hollow: point[0] !== across || point[1] !== down });
    return point;
  });
  const centres = trend(points, Math.min(6, Math.round(Math.sqrt(networks.length) / 4)));
  const colour = Math.abs(mean) < 0.2 ? view.ink : verdictColour(mean); // a faint cell takes no side
  line(view, centres, { colour: view.paper, width: 5.5, alpha: 0.8 });
  line(view, centres, { colour, width: 2.5 });
  for (const point of centres) dot(view, ...point, 3.5, { colour, edge: view.paper });
}
