// The loss curves, the size of each layer's gradient, and what `nn.diagnose` finds.

function makeLosses() {
  const lines = ["train", "test"].map((name) => svg("polyline", { class: `ggp-${name}-line` }));
  const chart = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, ...lines);
  const top = html("span", { class: "ggp-top" });
  const figures = [html("b", { class: "ggp-train-loss" }), html("b", { class: "ggp-test-loss" })];
  const keys = ["train", "test"].map((name, at) =>
    html("span", {}, html("i", { class: `ggp-${name}-key` }), `${name} `, figures[at]),
  );
  const legend = html("div", { class: "ggp-legend" }, ...keys);
  return {
    element: panel("losses", "Loss", html("div", { class: "ggp-chart" }, chart, top), legend),
    show({ curve }) {
      const last = curve.at(-1);
      const highest = Math.max(...curve.flatMap((point) => point.slice(1))) || 1;
      setText(top, figure(highest, 2));
      lines.forEach((line, at) => {
        const points = curve
          .filter((point) => point[at + 1] !== null)
          .map((point) => `${((100 * point[0]) / (last[0] || 1)).toFixed(2)},${(99 - (98 * point[at + 1]) / highest).toFixed(2)}`);
        line.setAttribute("points", points.join(" "));
        const loss = last[at + 1];
        setText(figures[at], loss !== null && loss >= 1e-3 && loss < 100 ? loss.toFixed(3) : figure(loss));
      });
    },
  };
}

const SMALLEST_POWER = -7;
const LARGEST_POWER = 2;

function makeGradients() {
  const bars = html("div", { class: "ggp-bars" });
  const bar = (_, layer) =>
    html("div", {}, html("small"), html("div", { class: "ggp-bar" }), html("span", {}, `W${layer + 1}`));
  return {
    element: panel("gradients", "Gradient size (log scale)", bars),
    show({ gradients }) {
      if (bars.children.length !== gradients.length) bars.replaceChildren(...gradients.map(bar));
      gradients.forEach((size, layer) => {
        const [text, block] = bars.children[layer].children;
        const share = size === null ? 1 : (Math.log10(size) - SMALLEST_POWER) / (LARGEST_POWER - SMALLEST_POWER);
        block.style.height = `${1 + 66 * Math.max(0, Math.min(1, share))}px`;
        setText(text, size > 0 && size < 0.001 ? size.toExponential(0).replace("-", "−") : figure(size, size < 0.01 ? 1 : 2));
      });
    },
  };
}

function makeFindings() {
  const list = html("div", { class: "ggp-list", tabindex: 0 });
  const announcement = html("span", { class: "ggp-unseen", role: "status" });
  const item = ({ kind, since, fix }) =>
    html(
      "div",
      { class: "ggp-finding" },
      html("b", {}, kind.replaceAll("_", " ")),
      html("small", {}, ` since epoch ${since}`),
      html("div"),
      html("div", { class: "ggp-faint" }, fix),
    );
  let shown;
  return {
    element: panel("findings", "Diagnosis", list, announcement),
    show({ findings }) {
      const key = JSON.stringify(findings.map(({ kind, since, fix }) => [kind, since, fix]));
      if (key !== shown) {
        const nothing = html("div", { class: "ggp-faint" }, "nn.diagnose finds no faults.");
        list.replaceChildren(...(findings.length ? findings.map(item) : [nothing]));
        setText(announcement, findings.map(({ kind }) => kind.replaceAll("_", " ")).join(", "));
        shown = key;
      }
      findings.forEach(({ evidence }, at) => setText(list.children[at].children[2], evidence));
    },
  };
}
