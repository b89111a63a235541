// Maps of the plane. Zero is transparent, so they suit a light page and a dark one.

// After Okabe and Ito, whose colours stay apart under the common kinds of colour blindness.
const NEGATIVE = [230, 140, 0];
const POSITIVE = [24, 128, 205];
const MORE_CLASSES = [[0, 158, 115], [213, 70, 0], [204, 121, 167], [120, 200, 240], [130, 130, 130], [215, 200, 40]];
const CLASS_COLOURS = [NEGATIVE, POSITIVE, ...MORE_CLASSES];

function css(colour) {
  return `rgb(${colour.join(" ")})`;
}

function decoded(text, Kind) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Kind(bytes.buffer);
}

function setPixel(pixels, at, colour, opacity) {
  pixels[4 * at] = colour[0];
  pixels[4 * at + 1] = colour[1];
  pixels[4 * at + 2] = colour[2];
  pixels[4 * at + 3] = 255 * opacity;
}

// `shade(pixels, at)` colours one pixel.
function paint(canvas, side, shade) {
  if (canvas.width !== side) canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  for (let at = 0; at < side * side; at++) shade(image.data, at);
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function paintUnit(canvas, map, darkest = 0.9) {
  const values = decoded(map.values, Int8Array);
  paint(canvas, map.side, (pixels, at) => {
    const value = values[at] / 127;
    setPixel(pixels, at, value < 0 ? NEGATIVE : POSITIVE, darkest * Math.abs(value));
  });
}

// Interpolates a square grid, so that a boundary drawn from it is smooth.
function enlarged(values, side, newSide) {
  const result = new Float32Array(newSide * newSide);
  const step = (side - 1) / newSide;
  for (let row = 0; row < newSide; row++) {
    const y = (row + 0.5) * step;
    const down = y % 1;
    for (let column = 0; column < newSide; column++) {
      const x = (column + 0.5) * step;
      const across = x % 1;
      const at = Math.floor(y) * side + Math.floor(x);
      const top = values[at] * (1 - across) + values[at + 1] * across;
      const bottom = values[at + side] * (1 - across) + values[at + side + 1] * across;
      result[row * newSide + column] = top * (1 - down) + bottom * down;
    }
  }
  return result;
}

function outputPlanes(output, side) {
  const values = decoded(output.values, Float32Array);
  const size = output.side ** 2;
  return Array.from({ length: values.length / size }, (_, plane) =>
    enlarged(values.subarray(plane * size), output.side, side),
  );
}

// Each pixel takes the colour of the class that wins there, darker the further it leads.
function paintOutput(canvas, output, side, isRegression, isSharp) {
  const planes = outputPlanes(output, side);
  if (planes.length === 1) planes.unshift(new Float32Array(side * side));
  const winners = new Uint8Array(side * side);
  paint(canvas, side, (pixels, at) => {
    let best = 0;
    let second = -Infinity;
    for (let plane = 1; plane < planes.length; plane++) {
      second = Math.max(second, Math.min(planes[plane][at], planes[best][at]));
      if (planes[plane][at] > planes[best][at]) best = plane;
    }
    winners[at] = best;
    const lead = planes[best][at] - second;
    const strength = isSharp ? 0.75 : Math.min(1, isRegression ? lead : Math.tanh(lead / 2));
    const left = at % side > 0 && winners[at - 1] !== best;
    const above = at >= side && winners[at - side] !== best;
    if ((left || above) && !isRegression) setPixel(pixels, at, [120, 120, 120], 1);
    else setPixel(pixels, at, CLASS_COLOURS[best], 0.55 * strength);
  });
}
