// The scorecard: a button for each card, over a table with a button for each cell. The controls hold the choice.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function heading(row, scope, words) {
  const node = element(row, "th");
  node.scope = scope;
  element(node, "span", "", words);
  return node;
}

// Fill `table` for one card. Returns its cells, each with its test, its measure and the two headings over it.
function layOut(table, card, model) {
  const { measures, tests } = model.get("data");
  const columns = [...tests.keys()].filter((test) => tests[test].card === card);
  table.replaceChildren();
  const top = element(element(table, "thead"), "tr");
  element(top, "td", "flat-corner");
  const tops = columns.map((test) => heading(top, "col", tests[test].name));
  let body = null;
  return measures.flatMap(({ name, family }, measure) => {
    if (family !== measures[measure - 1]?.family) body = element(table, "tbody");
    const row = element(body, "tr");
    const side = heading(row, "row", name);
    return columns.map((test, place) => {
      const node = button(element(row, "td"), "", () => setControls(model, { test, measure }));
      node.className = "flat-cell";
      return { node, test, measure, headings: [side, tops[place]] };
    });
  });
}

function paintCell(node, cell, name) {
  const depth = cell ? Math.round(70 * Math.abs(cell.mean)) : 0;
  node.textContent = cell ? String(Math.round(100 * cell.mean)).replace("-", "−") : "–";
  node.style.backgroundColor = `color-mix(in srgb, ${verdictColour(cell?.mean)} ${depth}%, transparent)`;
  node.setAttribute("aria-label", `${name}: ${cell ? node.textContent : "not measured"}`);
}

// Returns the function that brings the scorecard up to date.
function scorecard(parent, model) {
  const { measures, tests } = model.get("data");
  const bar = element(parent, "div", "flat-buttons");
  const tabs = [...new Set(tests.map(({ card }) => card))].map((card) =>
    button(bar, card, () => setControls(model, { test: tests.findIndex((test) => test.card === card) })),
  );
  const table = element(parent, "table");
  table.setAttribute("role", "grid");
  table.setAttribute("aria-label", "Rank correlation with accuracy, in hundredths");
  let [shown, cells] = [null, []];
  const cellAt = (test, measure) => cells.find((cell) => cell.test === test && cell.measure === measure);

  table.addEventListener("keydown", (event) => {
    if (!ARROWS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation(); // or the book would turn its page
    const [across, down] = ARROWS[event.key];
    const from = cells.find(({ node }) => node === event.target);
    const next = from && cellAt(from.test + across, from.measure + down);
    next?.node.focus();
    next?.node.click();
  });

  return () => {
    const { card, ownData, datasets } = tests[model.get("test")];
    if (card !== shown) [shown, cells] = [card, layOut(table, card, model)];
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.textContent === card);
    table.querySelector(".flat-corner").textContent = ownData ? "" : datasets[model.get("dataset")].name;
    const chosen = cellAt(model.get("test"), model.get("measure"));
    for (const { node, test, measure, headings } of cells) {
      const cell = tests[test].datasets[model.get("dataset")].cells[measure];
      paintCell(node, cell, `${measures[measure].name}, ${tests[test].title}`);
      node.setAttribute("aria-pressed", node === chosen.node);
      node.tabIndex = node === chosen.node ? 0 : -1;
      for (const each of headings) each.classList.toggle("flat-chosen", chosen.headings.includes(each));
    }
  };
}
