"""An estimator's predictions as tensor operations, which is what `nn.export_onnx` can record."""

from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.module import Module


class Classification(Module):
    def __init__(self, model: Module, is_multilabel: bool) -> None:
        self.model, self.is_multilabel = model, is_multilabel

    def forward(self, x: Tensor) -> dict[str, Any]:
        logits = self.model(x)
        if self.is_multilabel:
            return {"label": (logits > 0).astype(np.int64), "probabilities": logits.sigmoid()}
        if logits.shape[1] == 1:
            logits = autograd.concatenate([0 * logits, logits], axis=1)
        return {"label": logits.argmax(1), "probabilities": logits.softmax()}


class Regression(Module):
    def __init__(self, model: Module, gives_logarithms: bool) -> None:
        self.model, self.gives_logarithms = model, gives_logarithms

    def forward(self, x: Tensor) -> Any:
        table = self.model(x).exp() if self.gives_logarithms else self.model(x)
        return table[:, 0] if table.shape[1] == 1 else table
