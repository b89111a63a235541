// Making elements. Strings become text nodes, never markup, so a user's labels stay text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

function field(text, control) {
  control.setAttribute("aria-label", text);
  return html("label", { class: "ggp-field" }, html("span", {}, text), control);
}

function checkbox(text, onchange) {
  const input = html("input", { type: "checkbox", onchange });
  return { input, element: html("label", { class: "ggp-check" }, input, text) };
}

function numberBox(onNumber, attributes) {
  let last = null;
  function commit() {
    const typed = input.valueAsNumber;
    if (input.value === last || !Number.isFinite(typed) || !input.reportValidity()) return;
    last = input.value; // leaving the box after Enter must not set the number a second time
    onNumber(typed);
  }
  const input = html("input", {
    type: "number",
    oninput: () => (last = null),
    onchange: commit,
    onkeydown: (event) => event.key === "Enter" && commit(),
    ...attributes,
  });
  return input;
}

function panel(name, title, ...children) {
  const heading = html("div", { class: "ggp-title" }, title);
  return html("section", { class: `ggp-${name}`, "aria-label": title }, heading, ...children);
}

// Text that has not changed is left alone, so it stays selected and is not read aloud again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Setting an attribute repaints its element, even to the value that it has.
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

// The kernel sends null for NaN and infinity.
function figure(value, digits = 3) {
  if (value === null) return "overflow";
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e5);
  const text = isPlain ? String(Number(value.toPrecision(digits))) : value.toExponential(1);
  return text.replaceAll("-", "−");
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
