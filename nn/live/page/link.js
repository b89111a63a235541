// The line to the kernel. One request is out at a time, so a slow kernel is never flooded.

const FRAME_MILLISECONDS = 40;
const PATIENCE_MILLISECONDS = 3000;

// `describe()` gives what every request carries. `onFrame` and `onNotice` receive the answers.
function makeLink(model, { describe, onFrame, onNotice }) {
  const name = Math.random().toString(36).slice(2); // one widget can be shown in several places
  const queue = [];
  let count = 0;
  let awaited = null;
  let sentAt = 0;
  let pace = null;
  let timer = null;
  let isClosed = false;

  function send(request) {
    clearTimeout(timer);
    timer = setTimeout(loseHope, PATIENCE_MILLISECONDS);
    awaited = `${name}-${count++}`;
    sentAt = performance.now();
    model.send({ ...describe(), ...request, id: awaited });
  }

  function loseHope() {
    onNotice("Waiting for the kernel. If it has stopped or restarted, run this cell again.");
  }

  function next() {
    if (awaited !== null || isClosed) return;
    clearTimeout(timer);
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
    if (message.id === awaited) {
      awaited = null;
      clearTimeout(timer);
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
      model.off("msg:custom", receive);
      document.removeEventListener("visibilitychange", next);
    },
  };
}
