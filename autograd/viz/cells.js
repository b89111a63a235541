// Draws an array as `grids.py` laid it out, and tells the number in the cell that is pointed at.
"use strict";

const GAP = -1;

function set(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
  return target;
}

const shape = (tag, attributes) =>
  set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

// Where each row or column begins, and at the end the total.
const edges = (sizes) => sizes.reduce((all, size) => [...all, all.at(-1) + size], [0]);

function indexOf(place, lengths) {
  const index = [];
  for (const length of [...lengths].reverse()) {
    index.unshift(place % length);
    place = Math.floor(place / length);
  }
  return `[${index.join(", ")}]`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
  document.querySelector(".pointer")?.remove();
}

// Below or above the whole grid, so that it covers none of its numbers.
function showTip(words, clientX, { top, bottom }) {
  const tip = document.getElementById("tip");
  tip.textContent = words;
  tip.hidden = false;
  tip.style.left = "0"; // so that it is measured with room to spread
  const left = Math.min(clientX - tip.offsetWidth / 2, innerWidth - tip.offsetWidth - 8);
  const fitsBelow = bottom + tip.offsetHeight + 8 < innerHeight;
  tip.style.left = `${Math.max(8, left)}px`;
  tip.style.top = `${fitsBelow ? bottom + 4 : top - tip.offsetHeight - 4}px`;
}

function drawCells(array, name, ink, zoom = 1) {
  const [xs, ys] = [edges(array.widths), edges(array.heights)];
  const columns = array.widths.length;
  const drawing = shape("svg", {
    class: "cells",
    viewBox: `0 0 ${xs.at(-1)} ${ys.at(-1)}`,
    width: xs.at(-1) * zoom,
    height: ys.at(-1) * zoom,
  });
  const box = (cell) => {
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    return { x: xs[column], y: ys[row], width: array.widths[column], height: array.heights[row] };
  };

  const paths = array.palette.map(() => "");
  const labels = [];
  array.places.forEach((place, cell) => {
    const { x, y, width, height } = box(cell);
    paths[array.shades.charCodeAt(cell) - "a".charCodeAt(0)] += `M${x} ${y}h${width}v${height}h-${width}z`;
    if (!array.labels || place === GAP) return;
    const look = { "text-anchor": "middle", "font-size": 12, fill: ink };
    labels.push(shape("text", { x: x + width / 2, y: y + height / 2 + 4, ...look }));
    labels.at(-1).textContent = array.labels[cell];
  });
  const fill = (d, at) => shape("path", { d, fill: array.palette[at], "shape-rendering": "crispEdges" });
  drawing.append(...paths.map(fill), ...labels);

  drawing.onpointerleave = (event) => event.pointerType === "touch" || hideTip();
  drawing.onpointermove = drawing.onpointerdown = (event) => {
    hideTip();
    const toCells = drawing.firstChild.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toCells);
    const [row, column] = [ys.findIndex((edge) => edge > y), xs.findIndex((edge) => edge > x)];
    const cell = (row - 1) * columns + column - 1;
    if (row < 1 || column < 1 || array.places[cell] === GAP) return;
    drawing.append(shape("rect", { class: "pointer", ...box(cell) }));
    const element = (name.includes(" ") ? `(${name})` : name) + indexOf(array.places[cell], array.shape);
    const remark = array.pooled ? ", the largest of its block" : "";
    showTip(`${element} = ${array.numbers.split(" ")[cell]}${remark}`, event.clientX, drawing.getBoundingClientRect());
  };
  return drawing;
}
