// The chain rule for the selected weight, and the code that repeats the run.

// "h2[1]" becomes h with a subscript 2, then [1].
function symbol(name) {
  const [, letter, layer, index] = name.match(/^(\D*)(\d*)(.*)$/);
  return html("span", {}, "∂", html("i", {}, letter), html("sub", {}, layer), index);
}

function term(above, below) {
  return html("span", { class: "ggp-term" }, html("span", {}, above), html("b", {}, below));
}

function derivative(of, wrt, value) {
  return term(html("span", { class: "ggp-fraction" }, symbol(of), symbol(wrt)), figure(value));
}

function chainRows(chain) {
  const sign = (text) => html("span", { class: "ggp-sign" }, text);
  const row = (...parts) => html("div", { class: "ggp-path" }, ...parts);
  const rows = chain.paths.map(({ factors, value }, at) => {
    const product = factors.flatMap((factor) => [sign("×"), derivative(factor.of, factor.wrt, factor.value)]);
    return row(sign(at ? "+" : "="), ...product.slice(1), html("span", { class: "ggp-faint" }, `(${figure(value)})`));
  });
  if (chain.others > 0) {
    rows.push(row(sign("+"), plural(chain.others, "smaller path"), html("span", { class: "ggp-faint" }, `(${figure(chain.remainder)})`)));
  }
  if (!rows.length) rows.push(row("No path carries a gradient from the loss to this weight."));
  const total = derivative("L", chain.name, chain.total);
  total.classList.add("ggp-total");
  return [total, html("div", {}, ...rows)];
}

function makeInspector({ select, setWeight }) {
  let selected = null;
  let listed;
  const sources = html("select", {
    onchange: () => select({ ...selected, source: JSON.parse(sources.value) }),
  });
  const value = numberBox((typed) => setWeight(selected, typed), { step: "any" });
  const row = numberBox((typed) => select({ ...selected, row: typed }), { min: 0 });
  const note = html("span", { class: "ggp-faint" });
  const equation = html("div", { class: "ggp-equation" });
  const hint = html("div", { class: "ggp-faint" }, "Click a line or a unit to see a weight's chain rule, or to change the weight.");
  const close = button("Close", () => select(null));
  const fields = [field("Weight", sources), field("Value", value), field("Training point", row)];
  const body = html("div", { hidden: "" }, html("div", { class: "ggp-group" }, ...fields, close), equation, note);

  function fill(input, text) {
    if (document.activeElement !== input) input.value = text;
  }

  return {
    element: panel("inspector", "Chain rule", hint, body),
    show(frame, scene, selection) {
      selected = selection;
      [hint.hidden, body.hidden] = [selected !== null, selected === null];
      if (!selected) return;
      const { layer, unit, source } = selected;
      const name = unitName(scene, layer, unit);
      if (listed !== `${scene.number} ${name}`) {
        listed = `${scene.number} ${name}`;
        const options = frame.weights[layer][unit].map((_, at) =>
          html("option", { value: at }, `${sourceName(scene, frame.settings, layer, at)} → ${name}`),
        );
        sources.replaceChildren(...options, html("option", { value: "null" }, `bias of ${name}`));
      }
      if (sources.value !== String(source)) sources.value = String(source);
      const weight = source === null ? frame.biases[layer][unit] : frame.weights[layer][unit][source];
      fill(value, weight === null ? "" : Number(weight.toPrecision(4)));
      if (!frame.chain) return;
      row.max = scene.rows - 1;
      fill(row, frame.chain.row);
      equation.replaceChildren(...chainRows(frame.chain));
      const point = frame.chain.point.map((x) => figure(x)).join(", ");
      const normalized = frame.settings.batch_norm ? " n its normalized value," : "";
      setText(
        note,
        `L = ${figure(frame.chain.loss)} is the loss at the ringed point, (${point}); click the map for another. ` +
          `A step averages this derivative over a batch. z is a weighted sum,${normalized} and h a unit's output.`,
      );
    },
  };
}

function makeCode({ onOpen }) {
  const text = html("pre", { tabindex: 0, "aria-label": "Python code" });
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(text); // where the page may not write, Ctrl-C still can
    await navigator.clipboard?.writeText(text.textContent).catch(() => {});
  });
  const summary = html("summary", { class: "ggp-title" }, "Python code that repeats this run");
  const element = html("details", { class: "ggp-code", ontoggle: onOpen }, summary, copy, text);
  return {
    element,
    show({ code }) {
      if (code !== undefined) setText(text, code);
    },
  };
}
