// Puts the panels together, and passes each frame from the kernel to all of them.

const DIVERGED = "Training diverged: the loss is no longer a finite number. Lower the learning rate, then press Reset.";

function render({ model, el }) {
  let frame = null;
  let scene = null;
  let selected = null; // the weight whose chain rule is shown
  let isPlaying = false;
  let refusal = "";
  let drawing = 0;

  const notice = html("div", { class: "ggp-notice", role: "alert" });
  const link = makeLink(model, {
    describe: () => ({ scene: scene?.number ?? null, selected, code: code.element.open }),
    onFrame: receive,
    onNotice: (text) => setText(notice, text),
  });

  function act(request) {
    refusal = "";
    link.ask(request);
  }

  function change(changes) {
    act(() => ({ action: "set", changes: changes(frame.settings) }));
  }

  function select(weight) {
    const hadFocus = inspector.element.contains(document.activeElement);
    selected = weight && { row: selected?.row ?? null, ...weight };
    draw();
    link.look();
    if (!weight && hadFocus) network.element.querySelector('.ggp-unit[tabindex="0"]').focus();
  }

  function setPlaying(wanted) {
    const isPausing = isPlaying && !wanted;
    isPlaying = wanted;
    setText(play, wanted ? "Pause" : "Play");
    play.classList.toggle("ggp-playing", wanted);
    link.setPace(wanted ? (fast.input.checked ? "fast" : "play") : null);
    if (isPausing) link.look(); // the diagnosis may be a few frames old
  }

  function pauseAnd(action) {
    setPlaying(false);
    act(() => ({ action }));
  }

  function receive(message) {
    if (message.failure || message.diverged) setPlaying(false);
    if (message.failure) return setText(notice, message.failure);
    if (message.scene && message.scene.number !== scene?.number) [scene, selected] = [message.scene, null];
    frame = message;
    if (selected && frame.chain) selected.row ??= frame.chain.row;
    if (frame.refusal) refusal = `That cannot be done: ${frame.refusal}.`;
    setText(notice, refusal || (frame.diverged ? DIVERGED : ""));
    if (isPlaying && !message.scene && !message.refusal) {
      drawing ||= requestAnimationFrame(draw); // so that the kernel starts on the next frame first
    } else draw();
  }

  function draw() {
    cancelAnimationFrame(drawing);
    drawing = 0;
    root.classList.remove("ggp-empty");
    setText(epoch, Math.floor(frame.epoch).toLocaleString("en"));
    for (const part of parts) part.show(frame, scene, selected, isPlaying);
  }

  const play = button("Play", () => setPlaying(!isPlaying), { class: "ggp-play" });
  const fast = checkbox("Fast", () => setPlaying(isPlaying));
  const epoch = html("b", { class: "ggp-epoch" });
  const step = button("Step", () => pauseAnd("step"), { title: "Train for one epoch" });
  const reset = button("Reset", () => pauseAnd("reset"), { title: "Start again from the same seed" });
  const counter = html("span", { class: "ggp-counter" }, "Epoch ", epoch);

  const controls = makeControls(change);
  const output = makeOutput({ pickRow: (row) => selected && select({ ...selected, row }) });
  const network = makeNetwork({ change, select, peek: output.peek });
  const charts = [makeLosses(), makeGradients(), makeFindings()];
  const inspector = makeInspector({
    select,
    setWeight: ({ layer, unit, source }, value) =>
      act(() => ({ action: "weight", weight: { layer, unit, source, value } })),
  });
  const code = makeCode({ onOpen: link.look });
  const parts = [controls, network, output, ...charts, inspector, code];

  const root = html(
    "div",
    {
      class: "ggp ggp-empty",
      role: "group",
      "aria-label": "Neural network playground",
      // Unless the focused element itself says otherwise, JupyterLab takes x to mean "cut the cell".
      onfocusin: (event) => event.target.setAttribute("data-lm-suppress-shortcuts", true),
      onkeydown: (event) => event.key.startsWith("Arrow") && event.stopPropagation(),
    },
    html("div", { class: "ggp-toolbar" }, play, step, reset, fast.element, counter),
    controls.element,
    notice,
    html("div", { class: "ggp-stage" }, network.element, output.element),
    html("div", { class: "ggp-charts" }, ...charts.map((chart) => chart.element)),
    inspector.element,
    code.element,
  );
  // A live widget has no need of the still picture that follows it.
  const style = html("style");
  const hideStills = () =>
    setText(style, model.get("_stills").map((name) => `img.${name} { display: none; }`).join("\n"));
  model.on("change:_stills", hideStills);
  hideStills();

  el.append(root, style);
  link.look();
  return () => {
    link.close();
    model.off("change:_stills", hideStills);
  };
}

export default { render };
