"""`python -m nn.demo`: train on handwritten digits, and draw a small network's graph."""

from pathlib import Path

import autograd
import nn
import optim
from autograd import Tensor


def train_on_digits(epochs: int = 40) -> float:
    """Train through a compiled step, and return the accuracy on digits that were held out."""
    datasets = autograd.import_extra("sklearn.datasets", "The demo")
    pixels, labels = datasets.load_digits(return_X_y=True)
    x = pixels / 16

    autograd.manual_seed(0)
    order = autograd.random.permutation(len(x))
    test, train = order[:357], order[357:]
    model = nn.MLP([64, 128, 64, 10], dropout=0.1)
    optimizer = optim.Adam(model.parameters(), lr=5e-3)
    print(f"Training on {len(train):,} of scikit-learn's handwritten digits:\n{model}", flush=True)
    history = nn.fit(
        model,
        x[train],
        labels[train],
        loss=nn.cross_entropy,
        optimizer=optimizer,
        schedule=optim.CosineAnnealingLR(optimizer, epochs),
        epochs=epochs,
    )
    print(f"Backend of the training step: {history.backend}")
    return nn.accuracy(nn.predict(model, x[test]), labels[test])


def two_two_one_loss() -> Tensor:
    """The log loss of a network with two inputs, two hidden units and one output, for y = 1."""
    x1, x2 = Tensor(0.5, name="x1"), Tensor(-1.0, name="x2")
    w1, w2, w3, w4, w5, w6 = (
        Tensor(value, requires_grad=True, name=f"w{number}")
        for number, value in enumerate((0.15, 0.25, 0.2, 0.3, 0.4, 0.45), start=1)
    )
    h1, h2 = autograd.sigmoid(w1 * x1 + w3 * x2), autograd.sigmoid(w2 * x1 + w4 * x2)
    prediction = autograd.sigmoid(w5 * h1 + w6 * h2)
    loss = -prediction.log()
    h1.name, h2.name, prediction.name, loss.name = "h1", "h2", "ŷ", "L"
    return loss


def save_without_overwriting(svg: str, stem: str) -> Path:
    """Write `stem.svg` in the current folder, or `stem-2.svg` and so on if that is another file."""
    content, path, number = svg.encode(), Path.cwd() / f"{stem}.svg", 1
    while path.exists() and not (path.is_file() and path.read_bytes() == content):
        number += 1
        path = path.with_name(f"{stem}-{number}.svg")
    path.write_bytes(content)
    return path


def main() -> None:
    print(f"Held-out accuracy: {train_on_digits():.4f}")
    loss = two_two_one_loss()
    loss.backward()
    path = save_without_overwriting(autograd.draw(loss).svg, "network-2-2-1")
    print(f"The graph of a 2-2-1 network, with its values and gradients, is in {path}")


if __name__ == "__main__":
    main()
