// The settings, as three groups of menus.

const PENALTIES = [0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1];

// Each setting's name, its label, and for a number, the values on offer.
const CONTROL_GROUPS = {
  Data: [
    ["data", "Data set"],
    ["points", "Points", [20, 40, 100, 200, 400, 1000]],
    ["noise", "Noise", [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5]],
    ["train_share", "Train share", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]],
    ["seed", "Seed", [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]],
  ],
  Network: [
    ["activation", "Activation"],
    ["init", "Initializer"],
    ["dropout", "Dropout", [0, 0.05, 0.1, 0.2, 0.3, 0.5]],
    ["batch_norm", "Batch norm", [false, true]],
  ],
  Training: [
    ["optimizer", "Optimizer"],
    ["lr", "Learning rate", [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]],
    ["batch_size", "Batch size", [1, 2, 5, 10, 20, 30, 50, 100, 200, 1000]],
    ["l1", "L1", PENALTIES],
    ["l2", "L2", PENALTIES],
  ],
};

function makeControls(change) {
  const menus = [];
  const groups = Object.entries(CONTROL_GROUPS).map(([title, rows]) => {
    const fields = rows.map(([name, label, offered]) => {
      const select = html("select", {
        onchange() {
          const value = JSON.parse(select.value);
          change(() => ({ [name]: value }));
        },
      });
      menus.push({ name, offered, select });
      return field(label, select);
    });
    return html("div", { class: "ggp-group", role: "group", "aria-label": title }, ...fields);
  });

  function option(value) {
    const text = typeof value === "boolean" ? (value ? "on" : "off") : String(value);
    return html("option", { value: JSON.stringify(value) }, text.replaceAll("_", " "));
  }

  return {
    element: html("div", { class: "ggp-controls" }, ...groups),
    show({ settings, refusal }, scene) {
      for (const menu of menus) {
        const { name, offered, select } = menu;
        select.parentElement.hidden = scene.isOwn && (name === "points" || name === "noise");
        const value = settings[name];
        if (value === menu.shown && !refusal) continue; // the user may be choosing
        menu.shown = value;
        const values = scene.choices[name] ?? [...new Set([...offered, value])].sort((a, b) => a - b);
        if (String(values) !== String(menu.values)) select.replaceChildren(...values.map(option));
        menu.values = values;
        select.value = JSON.stringify(value);
      }
    },
  };
}
