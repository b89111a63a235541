// The large map: the network's output under the data, or the unit that is pointed at.

const MAP_PIXELS = { still: 320, moving: 140 };

function makeOutput({ pickRow }) {
  const canvas = html("canvas");
  const dots = svg("svg", { viewBox: "0 0 100 100", role: "img", "aria-label": "The data points", onclick: pick });
  const [trainDots, testDots] = [svg("g"), svg("g", { class: "ggp-test-dots" })];
  const ring = svg("circle", { class: "ggp-ring", r: 3.4 });
  dots.append(trainDots, testDots, ring);
  const [caption, across, up, legend] = ["title", "axis", "axis ggp-up", "legend"].map((name) =>
    html("div", { class: `ggp-${name}` }),
  );
  const test = checkbox("Test points", draw);
  const sharp = checkbox("Sharp", draw);
  let frame;
  let scene;
  let side;
  let peeked = null;

  function pick(event) {
    const box = dots.getBoundingClientRect();
    const [x, y] = [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
    const distances = scene.train.map((dot) => Math.hypot(dot[0] - x, dot[1] - y));
    pickRow(distances.indexOf(Math.min(...distances)));
  }

  function dotColour(target) {
    if (scene.classes.length) return css(CLASS_COLOURS[target]);
    const share = Math.round(100 * Math.min(1, Math.abs(target)));
    return `color-mix(in srgb, ${css(target < 0 ? NEGATIVE : POSITIVE)} ${share}%, var(--paper))`;
  }

  function rebuild() {
    const r = scene.train.length > 400 ? 0.9 : 1.3;
    trainDots.replaceChildren(
      ...scene.train.map(([x, y, target]) =>
        svg("circle", { cx: 100 * x, cy: 100 - 100 * y, r, style: `fill: ${dotColour(target)}` }),
      ),
    );
    testDots.replaceChildren(
      ...scene.test.map(([x, y, target]) => {
        const corner = { x: 100 * x - r * 0.8, y: 100 - 100 * y - r * 0.8 };
        return svg("rect", { ...corner, width: 1.6 * r, height: 1.6 * r, style: `fill: ${dotColour(target)}` });
      }),
    );
    [across, up].forEach((axis, at) => {
      const texts = [figure(scene.box[0][at]), scene.columns[at], figure(scene.box[1][at])];
      axis.replaceChildren(...texts.map((text) => html("span", {}, text)));
    });
    const [centre, spread] = scene.scale;
    const keys = scene.classes.length
      ? scene.classes.map((name, target) => [name, target])
      : [-1, 0, 1].map((target) => [figure(centre + target * spread), target]);
    legend.replaceChildren(
      ...keys.map(([name, target]) => html("span", {}, html("i", { style: `background: ${dotColour(target)}` }), name)),
    );
  }

  function draw() {
    if (!frame) return;
    const feature = scene.features[peeked?.feature];
    const map = feature?.map ?? frame.units[peeked?.layer]?.[peeked.unit];
    if (map) {
      const name = feature?.label ?? unitName(scene, peeked.layer, peeked.unit);
      setText(caption, `${name}, from ${figure(map.range[0], 2)} to ${figure(map.range[1], 2)}`);
      paintUnit(canvas, map, 0.6);
    } else {
      setText(caption, "Output");
      paintOutput(canvas, frame.output, side, !scene.classes.length, sharp.input.checked);
    }
    testDots.style.display = test.input.checked ? "" : "none";
    const chosen = scene.train[frame.chain?.row];
    ring.style.display = chosen ? "" : "none";
    if (chosen) filled(ring, { cx: 100 * chosen[0], cy: 100 - 100 * chosen[1] }, []);
  }

  const plane = html("div", { class: "ggp-plane" }, up, html("div", { class: "ggp-map" }, canvas, dots), across);
  const switches = html("div", { class: "ggp-switches" }, legend, test.element, sharp.element);
  return {
    element: html("section", { class: "ggp-output", "aria-label": "Output" }, caption, plane, switches),
    peek(place) {
      peeked = place;
      draw();
    },
    show(newFrame, newScene, selected, isPlaying) {
      frame = newFrame;
      side = isPlaying ? MAP_PIXELS.moving : MAP_PIXELS.still;
      if (scene !== newScene) {
        scene = newScene;
        rebuild();
      }
      draw();
    },
  };
}
