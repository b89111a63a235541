// The line to the kernel. Few requests are out at once, so a slow kernel is never flooded.

const FRAME_MILLISECONDS = 40;
const FRAMES_AHEAD = 2; // the kernel works on one while the browser draws the other
const PATIENCE_MILLISECONDS = 3000;

// `describe()` gives what every request carries. `onFrame` and `onNotice` receive the answers.
function makeLink(model, { describe, onFrame, onNotice }) {
  const name = Math.random().toString(36).slice(2); // one widget can be shown in several places
  const queue = [];
  let count = 0;
  const awaited = new Set();
  let sentAt = 0;
  let pace = null;
  let timer = null;
  let patience = null;
  let isClosed = false;

  function send(request) {
    const id = `${name}-${count++}`;
    awaited.add(id);
    sentAt = performance.now();
    watch();
    model.send({ ...describe(), ...request, id });
    next();
  }

  function watch() {
    clearTimeout(patience);
    if (awaited.size) patience = setTimeout(loseHope, PATIENCE_MILLISECONDS);
  }

  function loseHope() {
    onNotice("Waiting for the kernel. If it has stopped or restarted, run this cell again.");
  }

  function next() {
    clearTimeout(timer);
    if (isClosed || awaited.size >= (queue.length ? 1 : FRAMES_AHEAD)) return;
    const wait = sentAt + FRAME_MILLISECONDS - performance.now();
    if (queue.length) send(queue.shift()());
    else if (pace === null || document.hidden) return;
    else if (wait > 1) timer = setTimeout(next, wait);
    else send({ action: pace });
  }

  // `request` is a function, so that two quick clicks each build on the answer before.
  function ask(request) {
    queue.push(request);
    next();
  }

  function look() {
    if (!queue.length) ask(() => ({ action: "look" }));
  }

  function receive(message) {
    if (awaited.delete(message.id)) {
      watch();
      onFrame(message);
      next();
    } else if (message.stale || (message.changed && !message.id.startsWith(name))) {
      look(); // a cell, or another view of this widget, has changed the run
    }
  }

  model.on("msg:custom", receive);
  document.addEventListener("visibilitychange", next);
  return {
    ask,
    look,
    setPace(action) {
      pace = action;
      next();
    },
    close() {
      isClosed = true;
      clearTimeout(timer);
      clearTimeout(patience);
      model.off("msg:custom", receive);
      document.removeEventListener("visibilitychange", next);
    },
  };
}
