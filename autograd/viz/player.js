
// Shows one step at a time. Python worked out every number; this only hides and reveals them.

const PAUSE_MS = 1400;
const LARGEST_SCALE = 1.8;
const SCROLLBAR = 20;
const MOST_MEASURED = 24; // steps, to find the room that the panel needs
const PANEL_ZOOM = 1.2;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { steps, cards, arrays, colours, smallestScale } = data;
const stage = byId("stage");
const svg = stage.querySelector("svg");
const last = steps.length - 1;
let position = 0;
let timer = null;

// Within a card, a number is known by its colour, and an array by its class.
const numbers = (card, kind) => [...card.querySelectorAll(`:scope > text[fill="${colours[kind]}"]`)];
const arrayOf = (card, kind) => card.querySelector(`.array.${kind}`);
const shownOf = (card, kind) => [...numbers(card, kind), arrayOf(card, kind)].filter(Boolean);
const isArray = (content) => typeof content === "number"; // else it is text
const arrowsOf = (step) => step.arrows.map(byId).filter(Boolean);

function element(className, ...children) {
  const made = document.createElement("div");
  made.className = className;
  made.append(...children); // strings become text, never markup
  return made;
}

// Graphviz left room for each array and number. What is drawn there later keeps to that room.
const rooms = new Map();
function roomOf(part) {
  const box = rooms.get(part) ?? part.getBBox();
  if (box.width) rooms.set(part, box); // else it is not laid out yet, and `fit` comes back to it
  return box;
}

function drawOnCard(card, kind, content, name) {
  const [text, ...overflow] = numbers(card, kind);
  const group = arrayOf(card, kind);
  if (group && group.dataset.content !== String(content) && roomOf(group).width) {
    const { x, y, width, height } = roomOf(group);
    const cells = drawCells(arrays[content], name, colours[kind]);
    group.replaceChildren(set(cells, { x, y, width, height, preserveAspectRatio: "none" }));
    group.dataset.content = content;
  }
  if (!text || kind === "value" || text.dataset.content === String(content)) return;
  const box = roomOf(text);
  text.textContent = isArray(content) ? arrays[content].range : content;
  overflow.forEach((line) => line.remove());
  if (!box.width) return;
  text.dataset.content = content;
  set(text, { "text-anchor": "middle", x: box.x + box.width / 2 });
  // A partial sum may be longer than the final one, for which the card was made.
  text.style.fontSize = "";
  const room = (group ? box.width + 8 : card.getBBox().width - 6) / text.getComputedTextLength();
  if (room < 1) text.style.fontSize = `${room * text.getAttribute("font-size")}px`;
}

function paintGraph() {
  const hide = (parts, hidden) => parts.forEach((part) => part.classList.toggle("unknown", hidden));
  const gradients = new Map();
  for (const part of svg.querySelectorAll(".node, .edge")) part.classList.remove("current", "sender");
  hide(svg.querySelectorAll(".edge text"), true);
  steps.forEach((step, index) => {
    const card = byId(step.node);
    if (step.phase === "forward") {
      const waiting = index > position;
      for (const part of [card, ...arrowsOf(step)]) part.classList.toggle("waiting", waiting);
      hide(shownOf(card, "value"), waiting);
    } else if (index <= position) {
      gradients.set(step.node, step.gradient);
      for (const arrow of arrowsOf(step)) hide(arrow.querySelectorAll("text"), false);
    }
  });
  for (const [id, [name, value]] of Object.entries(cards)) {
    drawOnCard(byId(id), "value", value, name);
    hide(shownOf(byId(id), "gradient"), !gradients.has(id));
    if (!gradients.has(id)) continue;
    drawOnCard(byId(id), "gradient", gradients.get(id), `∂${data.output}/∂${name}`);
  }
  const step = steps[position];
  for (const part of [byId(step.node), ...arrowsOf(step)]) part.classList.add("current");
  if (step.from) byId(step.from).classList.add("sender");
}

function piece([kind, caption, content]) {
  if (!isArray(content)) return element(kind, element("shown", content), element("caption", caption));
  const array = arrays[content];
  const zoom = stage.offsetWidth > 520 ? PANEL_ZOOM : 0.85;
  const cells = drawCells(array, caption, colours[array.kind], zoom);
  const captions = [caption, array.range, array.part].filter(Boolean);
  return element(kind, element("shown", cells), ...captions.map((line) => element("caption", line)));
}

function writeStep(step) {
  document.body.className = byId("phase").textContent = step.phase;
  for (const part of ["heading", "rule", "shapes"]) byId(part).textContent = step[part];
  const lines = step.lines.map((line) => element("equation", ...line.map(piece)));
  byId("equations").replaceChildren(...lines);
}

// The panel is as tall as its tallest step, so that the picture above it stays still.
function sizePanel() {
  const panel = byId("panel");
  const bulk = (step) => step.rule.length + JSON.stringify(step.lines).length;
  const fullest = [...steps].sort((a, b) => bulk(b) - bulk(a)).slice(0, MOST_MEASURED);
  panel.style.flexBasis = "";
  const heights = fullest.map((step) => {
    writeStep(step);
    return panel.scrollHeight;
  });
  panel.style.flexBasis = `${Math.max(...heights) + 2}px`;
}

function paintPanel() {
  const panel = byId("panel");
  writeStep(steps[position]);
  if (panel.scrollHeight > panel.clientHeight) panel.style.flexBasis = `${panel.scrollHeight + 2}px`;
  hideTip();
  byId("counter").textContent = `${position + 1} / ${steps.length}`;
  byId("slider").value = position;
  // A disabled button would drop the focus, and with it the arrow keys.
  byId("back").setAttribute("aria-disabled", position === 0);
  byId("next").setAttribute("aria-disabled", position === last);
}

// scrollIntoView would scroll the notebook around the player as well.
function followCurrentCard() {
  const step = steps[position];
  const view = stage.getBoundingClientRect();
  const [own, other] = [step.node, step.from ?? step.node].map((id) => byId(id).getBoundingClientRect());
  const [left, top] = [Math.min(own.left, other.left), Math.min(own.top, other.top)];
  const [right, bottom] = [Math.max(own.right, other.right), Math.max(own.bottom, other.bottom)];
  const bothFit = right - left < stage.clientWidth && bottom - top < stage.clientHeight;
  const card = bothFit ? { left, top, right, bottom } : own;
  const gap = own.height / 2; // so that the card's neighbours show too
  const inView =
    card.top - gap >= view.top && card.bottom + gap <= view.bottom &&
    card.left - gap >= view.left && card.right + gap <= view.right;
  if (inView) return;
  stage.scrollBy(
    (card.left + card.right - view.left - view.right) / 2,
    (card.top + card.bottom - view.top - view.bottom) / 2,
  );
}

function show(index) {
  position = Math.max(0, Math.min(last, index));
  paintGraph();
  paintPanel();
  followCurrentCard();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  if (position === last) show(0);
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    show(position + 1);
    if (position === last) pause();
  }, PAUSE_MS);
}

function goTo(index) {
  pause();
  show(index);
}

function fit() {
  sizePanel();
  const { width, height } = svg.viewBox.baseVal;
  const whole = Math.min((stage.offsetWidth - 2) / width, (stage.offsetHeight - 2) / height);
  // A picture that cannot be shown whole scrolls, and may then as well be easy to read.
  const scrolling = Math.min(1, (stage.offsetWidth - SCROLLBAR) / width);
  const scale = Math.max(smallestScale, whole < smallestScale ? scrolling : Math.min(LARGEST_SCALE, whole));
  svg.setAttribute("width", width * scale);
  svg.setAttribute("height", height * scale);
  show(position);
}

byId("slider").max = last;
byId("slider").oninput = (event) => goTo(Number(event.target.value));
byId("back").onclick = () => goTo(position - 1);
byId("next").onclick = () => goTo(position + 1);
byId("play").onclick = () => (timer === null ? play() : pause());
document.onkeydown = (event) => {
  const target = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: last }[event.key];
  if (target === undefined || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  goTo(target);
};
new ResizeObserver(fit).observe(document.body, { box: "border-box" });
fit();
