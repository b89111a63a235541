// The network: a column of small maps for each layer, and a line for each weight.

const ROW_PIXELS = 40; // as in style.css
const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

// Layers count from 0 here, as the kernel's `Linear` layers do. On the page they count from 1.
function unitName(scene, layer, unit) {
  if (layer < scene.sizes.length - 2) return `h${layer + 1}[${unit}]`;
  return scene.sizes.at(-1) > 1 ? `output[${unit}]` : "output";
}

function sourceName(scene, settings, layer, source) {
  if (layer > 0) return unitName(scene, layer - 1, source);
  return scene.features.find(({ name }) => name === settings.features[source]).label;
}

function makeNetwork({ change, select, peek }) {
  const board = html("div", { class: "ggp-board", onkeydown: moveFocus });
  const layerCount = html("span");
  const resize = (edit) => () => change(({ hidden }) => ({ hidden: edit([...hidden]) }));
  let scene;
  const fewer = button("−", resize((sizes) => sizes.slice(0, -1)), { "aria-label": "Remove a layer" });
  const more = button(
    "+",
    resize((sizes) => [...sizes, sizes.at(-1) ?? 4].slice(0, scene.mostLayers)),
    { "aria-label": "Add a layer" },
  );
  let grid = []; // the buttons, by column
  let lines = [];

  // The maps are one stop for the Tab key, and the arrow keys move among them.
  function moveFocus(event) {
    const column = grid.findIndex((buttons) => buttons.includes(event.target));
    if (column < 0 || !(event.key in ARROWS)) return;
    event.preventDefault();
    const [across, down] = ARROWS[event.key];
    const buttons = grid[column + across] ?? grid[column];
    const row = grid[column].indexOf(event.target) + down;
    buttons[Math.max(0, Math.min(row, buttons.length - 1))].focus();
  }

  function mapButton(label, place, onclick) {
    const element = button(html("canvas"), onclick, {
      class: "ggp-unit",
      "aria-label": label,
      title: label,
      tabindex: -1,
      onpointerenter: () => peek(place),
      onpointerleave: () => peek(null),
      onblur: () => peek(null),
      onfocus() {
        for (const other of grid.flat()) other.tabIndex = other === element ? 0 : -1;
        if (element.matches(":focus-visible")) peek(place);
      },
    });
    return element;
  }

  function featureColumn(settings) {
    const rows = scene.features.map(({ name, label, map }, feature) => {
      const toggle = ({ features }) => ({
        features: features.includes(name) ? features.filter((f) => f !== name) : [...features, name],
      });
      const element = mapButton(`Feature ${label}`, { feature }, () => change(toggle));
      element.setAttribute("aria-pressed", settings.features.includes(name));
      paintUnit(element.firstChild, map);
      return html("div", { class: "ggp-row" }, html("span", {}, label), element);
    });
    grid.push(rows.map((row) => row.lastChild));
    return column("Features", rows);
  }

  function unitColumn(layer) {
    const count = scene.sizes[layer + 1];
    const isHidden = layer < scene.sizes.length - 2;
    const buttons = Array.from({ length: count }, (_, unit) =>
      mapButton(`Unit ${unitName(scene, layer, unit)}`, isHidden ? { layer, unit } : null, () =>
        select({ layer, unit, source: 0 }),
      ),
    );
    grid.push(buttons);
    const widen = (sign, by, label) => {
      const fit = (size) => Math.max(1, Math.min(size + by, scene.mostUnits));
      const edit = (sizes) => sizes.map((size, at) => (at === layer ? fit(size) : size));
      const attributes = { "aria-label": `${label} layer ${layer + 1}`, "aria-disabled": fit(count) === count };
      return button(sign, resize(edit), attributes);
    };
    const steppers = [widen("−", -1, "Remove a unit from"), widen("+", 1, "Add a unit to")];
    const head = isHidden ? html("span", { class: "ggp-stepper" }, ...steppers) : "Output";
    return column(head, buttons.map((element) => html("div", { class: "ggp-row" }, element)));
  }

  function column(head, rows) {
    return html("div", { class: "ggp-column" }, html("div", { class: "ggp-head" }, html("span", {}, head)), ...rows);
  }

  function wires(settings, layer) {
    const height = ROW_PIXELS * Math.max(scene.features.length, ...scene.sizes);
    const sheet = svg("svg", { class: "ggp-wires", viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", height });
    for (let unit = 0; unit < scene.sizes[layer + 1]; unit++) {
      for (let source = 0; source < scene.sizes[layer]; source++) {
        const row = layer ? source : scene.features.findIndex(({ name }) => name === settings.features[source]);
        const [from, to] = [row, unit].map((at) => (at + 0.5) * ROW_PIXELS);
        const d = `M0 ${from}C45 ${from} 55 ${to} 100 ${to}`;
        const [line, tip] = [svg("path", { d }), svg("title")];
        const target = svg("path", { d, class: "ggp-target" }, tip);
        const group = svg("g", { class: "ggp-wire", onclick: () => select({ layer, unit, source }) }, target, line);
        const name = `${sourceName(scene, settings, layer, source)} → ${unitName(scene, layer, unit)}`;
        lines.push({ layer, unit, source, line, tip, group, name });
        sheet.append(group);
      }
    }
    return sheet;
  }

  function rebuild(settings) {
    const focused = board.contains(document.activeElement) && document.activeElement.ariaLabel;
    [grid, lines] = [[], []];
    const parts = [featureColumn(settings)];
    for (let layer = 0; layer < scene.sizes.length - 1; layer++) parts.push(wires(settings, layer), unitColumn(layer));
    board.replaceChildren(...parts);
    grid[0][0].tabIndex = 0;
    [...board.querySelectorAll("button")].find((each) => each.ariaLabel === focused)?.focus();
    setText(layerCount, plural(settings.hidden.length, "hidden layer"));
    fewer.setAttribute("aria-disabled", settings.hidden.length === 0);
    more.setAttribute("aria-disabled", settings.hidden.length === scene.mostLayers);
  }

  const layers = html("div", { class: "ggp-layers" }, html("span", { class: "ggp-stepper" }, fewer, more), layerCount);
  return {
    element: html("section", { class: "ggp-network", "aria-label": "Layers" }, layers, board),
    show(frame, newScene, selected, isPlaying) {
      if (scene !== newScene) {
        scene = newScene;
        rebuild(frame.settings);
      }
      frame.units.forEach((maps, layer) =>
        maps.forEach((map, unit) => paintUnit(grid[layer + 1][unit].firstChild, map)),
      );
      for (const { layer, unit, source, line, tip, group, name } of lines) {
        const weight = frame.weights[layer][unit][source];
        setAttributes(line, {
          stroke: css(weight < 0 ? NEGATIVE : POSITIVE),
          "stroke-width": (0.4 + 5 * Math.tanh(Math.abs(weight) / 4)).toFixed(1),
          "stroke-opacity": (0.25 + 0.75 * Math.tanh(Math.abs(weight))).toFixed(1),
        });
        setText(tip, isPlaying ? name : `${name}: ${figure(weight)}`);
        const isSelected = selected?.layer === layer && selected.unit === unit && selected.source === source;
        group.classList.toggle("ggp-selected", isSelected);
      }
    },
  };
}
