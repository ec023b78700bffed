// A scorecard of measures against tests, beside the cloud of networks behind the chosen cell.

const verdictColour = (mean) => (mean > 0 ? COLOURS.blue : COLOURS.orange);

function reading(test, measure, cell) {
  if (!cell) return `${test.story} This sharpness was never taken on these networks.`;
  const slope = measure.sign > 0 ? "rises" : "falls";
  return `${test.story} The measure is right if the cloud ${slope} to the right. ${cell.note}`;
}

function render({ model, el }) {
  const { cohorts, measures, tests } = model.get("data");
  const panels = element(el, "div", "flat-panels");
  const drawCard = scorecard(element(panels, "div", "flat-card"), model);
  const side = element(panels, "div", "flat-cloud");
  const label = "Test accuracy against the chosen measure, with a mark for each network.";
  const panel = canvasPanel(side, label, (width) => (innerWidth < 560 ? 250 : Math.min(360, width)));
  const show = readouts(side);
  const message = element(el, "p", "flat-message");
  message.setAttribute("aria-live", "polite");

  function draw() {
    const [test, measure] = [tests[model.get("test")], measures[model.get("measure")]];
    const { name, cells } = test.datasets[model.get("dataset")];
    const cell = cells[model.get("measure")];
    const view = panel.begin();
    drawCard();
    message.textContent = reading(test, measure, cell);
    if (!cell) {
      text(view, `${measure.name}: not measured`, view.width / 2, view.height / 2);
      show({ "Signed correlation": "–" });
      return;
    }
    const networks = networksOf(cohorts, cell);
    const title = test.ownData ? test.title : `${test.title}, on ${name}`;
    drawCloud(view, networks, { title, measure, groups: test.groups, mean: cell.mean, asRanks: model.get("ranks") });
    const [mean, least, most] = cell.shown;
    show({
      "Signed correlation": mean,
      [`In its ${cell.groups[0].length} resamples`]: `${least} to ${most}`,
      Networks: networks.length.toLocaleString("en-GB"),
    });
  }

  return keepDrawn(model, el, ["test", "measure", "dataset", "ranks"], draw);
}

export default { render };
