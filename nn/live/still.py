"""A run as a line of text and a small picture, for a notebook that cannot show the widget."""

import base64
import io
import zlib

import numpy as np

from nn.live.maps import colour_values, maps
from nn.live.run import Run
from nn.plot.style import COLOURS, literal, matplotlib

_NOTICE = "Run this cell for the live playground."


def summary(run: Run) -> str:
    return (
        f"Playground: a {'-'.join(map(str, run.sizes))} {run.settings.activation} network on "
        f"{'your data' if run.table.is_own else run.settings.data}, at epoch {int(run.epoch)}. "
        f"Training loss {run.train_loss:.3g}, test loss {run.test_loss:.3g}."
    )


def output(run: Run) -> tuple[str, dict[str, str]]:
    """The picture as a notebook's output, and the CSS class by which it can be hidden."""
    png = _picture(run)
    name, encoded = f"ggp-still-{zlib.crc32(png):x}", base64.b64encode(png).decode()
    tag = f'<img class="{name}" alt="{_NOTICE}" src="data:image/png;base64,{encoded}">'
    return name, {"text/html": tag, "image/png": encoded}


def _picture(run: Run) -> bytes:
    """The output over the plane, beside the loss curves, as a PNG."""
    figure = matplotlib("figure").Figure(figsize=(6.4, 2.9), dpi=90, layout="constrained")
    plane, curves = figure.subplots(1, 2)
    output, classes, colors = maps(run).output, len(run.table.classes), matplotlib("colors")
    if classes > 2:
        shown, palette, limits = (
            output.argmax(0),
            (COLOURS[1], COLOURS[0], *COLOURS[2:classes]),
            (0, classes - 1),
        )
    else:
        shown = (1 + np.tanh(output[0] / 2)) / 2 if classes else output[0]
        palette, limits = (COLOURS[1], "white", COLOURS[0]), (0 if classes else -1, 1)
    shades = colors.LinearSegmentedColormap.from_list("", palette, classes if classes > 2 else 15)
    style = {"cmap": shades, "vmin": limits[0], "vmax": limits[1]}
    plane.imshow(shown, extent=run.table.box().T.ravel(), aspect="auto", alpha=0.45, **style)
    targets = colour_values(run, run.y_train)
    plane.scatter(*run.x_train[:1000].T, 14, targets[:1000], edgecolors="white", lw=0.4, **style)
    across, up = map(literal, run.table.columns)
    plane.set(xlabel=across, ylabel=up)

    epochs, training, test = np.array(run.curve).T
    dot = "o" if len(epochs) == 1 else None
    curves.plot(epochs, training, color="black", marker=dot, label="training")
    curves.plot(epochs, test, "--", color=COLOURS[3], marker=dot, label="test")
    curves.set(xlabel="epoch", ylabel="loss", xlim=(0, max(1, epochs[-1])), ylim=(0, None))
    curves.spines[["top", "right"]].set_visible(False)
    curves.legend(fontsize="small", frameon=False)
    figure.suptitle(_NOTICE, fontsize="medium")
    file = io.BytesIO()
    with np.errstate(all="ignore"):
        figure.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()
