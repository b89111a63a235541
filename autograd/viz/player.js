// Shows one step at a time. Python worked out every number; this only hides and reveals them.
"use strict";

const PAUSE_MS = 1400;
const LARGEST_SCALE = 1.8;
const SCROLLBAR = 20;

const byId = (id) => document.getElementById(id);
const { steps, colours, smallestScale } = JSON.parse(byId("data").textContent);
const stage = byId("stage");
const svg = stage.querySelector("svg");
const last = steps.length - 1;
let position = 0;
let timer = null;

// Within a card or an arrow, a number is known by its colour.
const numbers = (element, kind) => [...element.querySelectorAll(`text[fill="${colours[kind]}"]`)];
const arrowsOf = (step) => step.arrows.map(byId).filter(Boolean);

function element(className, ...children) {
  const made = document.createElement("div");
  made.className = className;
  made.append(...children); // strings become text, never markup
  return made;
}

function writeGradient(card, gradient) {
  const [text, ...overflow] = numbers(card, "gradient");
  const box = card.querySelector("path").getBBox();
  text.textContent = gradient;
  text.classList.remove("unknown");
  overflow.forEach((line) => line.remove());
  if (!box.width) return; // not laid out yet; `fit` comes back to it
  text.setAttribute("text-anchor", "middle");
  text.setAttribute("x", box.x + box.width / 2);
  // A partial sum may be longer than the final one, for which the card was made.
  text.style.fontSize = "";
  const room = (box.width - 6) / text.getComputedTextLength();
  if (room < 1) text.style.fontSize = `${room * text.getAttribute("font-size")}px`;
}

function paintGraph() {
  for (const part of svg.querySelectorAll(".node, .edge")) {
    part.classList.remove("current", "sender");
    for (const text of [...numbers(part, "gradient"), ...numbers(part, "local")]) {
      text.classList.add("unknown");
    }
  }
  steps.forEach((step, index) => {
    const card = byId(step.node);
    if (step.phase === "forward") {
      const waiting = index > position;
      for (const part of [card, ...arrowsOf(step)]) part.classList.toggle("waiting", waiting);
      for (const text of numbers(card, "value")) text.classList.toggle("unknown", waiting);
    } else if (index <= position) {
      writeGradient(card, step.gradient);
      for (const arrow of arrowsOf(step)) {
        for (const text of numbers(arrow, "local")) text.classList.remove("unknown");
      }
    }
  });
  const step = steps[position];
  for (const part of [byId(step.node), ...arrowsOf(step)]) part.classList.add("current");
  if (step.from) byId(step.from).classList.add("sender");
}

function paintPanel() {
  const step = steps[position];
  const term = ([kind, caption, shown]) =>
    element(kind, element("shown", shown), element("caption", caption));
  document.body.className = byId("phase").textContent = step.phase;
  byId("heading").textContent = step.heading;
  const equations = byId("equations");
  equations.replaceChildren(...step.lines.map((line) => element("equation", ...line.map(term))));
  equations.className = ""; // so that it is measured at full size
  equations.className = equations.scrollWidth > equations.clientWidth ? "long" : "";
  byId("counter").textContent = `${position + 1} / ${steps.length}`;
  byId("slider").value = position;
  // A disabled button would drop the focus, and with it the arrow keys.
  byId("back").setAttribute("aria-disabled", position === 0);
  byId("next").setAttribute("aria-disabled", position === last);
}

// scrollIntoView would scroll the notebook around the player as well.
function followCurrentCard() {
  const card = byId(steps[position].node).getBoundingClientRect();
  const view = stage.getBoundingClientRect();
  const gap = card.height; // so that the card's neighbours show too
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
new ResizeObserver(fit).observe(stage, { box: "border-box" });
fit();
