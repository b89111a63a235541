// Maps of the plane. Zero is transparent, so they suit a light page and a dark one.

// After Okabe and Ito, whose colours stay apart under the common kinds of colour blindness.
const NEGATIVE = [230, 140, 0];
const POSITIVE = [24, 128, 205];
const CLASS_COLOURS = [NEGATIVE, POSITIVE, [0, 158, 115], [204, 121, 167], [200, 50, 20], [120, 200, 240], [130, 130, 130], [215, 200, 40]];
const BOUNDARY = [128, 128, 128];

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

// `fill(pixels)` colours a square of this side.
function paint(canvas, side, fill) {
  if (canvas.width !== side) canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  fill(image.data);
  // That option keeps a canvas in main memory, which is quicker for so many small ones.
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
}

function paintUnit(canvas, map, darkest = 0.9) {
  paint(canvas, map.side, (pixels) =>
    decoded(map.values, Int8Array).forEach((value, at) => {
      setPixel(pixels, at, value < 0 ? NEGATIVE : POSITIVE, (darkest * Math.abs(value)) / 127);
    }),
  );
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

// At each pixel, the class with the largest output, and its lead. One output competes with zero.
function contest(planes) {
  const size = planes[0].length;
  if (planes.length === 1) planes = [new Float32Array(size), planes[0]];
  const [winners, leads] = [new Uint8Array(size), new Float32Array(size)];
  for (let at = 0; at < size; at++) {
    let best = 0;
    let second = -Infinity;
    for (let plane = 1; plane < planes.length; plane++) {
      second = Math.max(second, Math.min(planes[plane][at], planes[best][at]));
      if (planes[plane][at] > planes[best][at]) best = plane;
    }
    winners[at] = best;
    leads[at] = planes[best][at] - second;
  }
  return { winners, leads };
}

// Where the winner changes between two pixels, each takes a share of the line, the nearer more.
function boundary({ winners, leads }, side) {
  const ink = new Float32Array(side * side);
  for (const step of [1, side]) {
    for (let at = step; at < ink.length; at++) {
      if (winners[at] === winners[at - step] || (step === 1 && at % side === 0)) continue;
      const share = leads[at] / (leads[at] + leads[at - step]) || 0;
      ink[at] = Math.max(ink[at], 1 - share);
      ink[at - step] = Math.max(ink[at - step], share);
    }
  }
  return ink;
}

function paintOutput(canvas, output, side, isRegression, isSharp) {
  const { winners, leads } = contest(outputPlanes(output, side));
  const ink = isRegression ? [] : boundary({ winners, leads }, side);
  paint(canvas, side, (pixels) => {
    for (let at = 0; at < winners.length; at++) {
      const sureness = isRegression ? Math.min(1, leads[at]) : Math.tanh(leads[at] / 2);
      const opacity = 0.55 * (isSharp ? 0.75 : sureness);
      if (ink[at] > opacity) setPixel(pixels, at, BOUNDARY, ink[at]);
      else setPixel(pixels, at, CLASS_COLOURS[winners[at]], opacity);
    }
  });
}
