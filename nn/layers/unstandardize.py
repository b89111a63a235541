"""The last layer of a regression model whose network works in standardized units."""

from typing import Any

from autograd import Tensor
from nn.layers.common import as_floats, wrong_shape
from nn.layers.normalization import Standardize


class Unstandardize(Standardize):
    """y·std + mean for each target: it undoes `Standardize`, and is made in the same ways.

    End a model with `Unstandardize(y_train)`, and it predicts in the targets' own units. The result
    is float64, so that a large mean does not round away the network's part.
    """

    def forward(self, x: Any) -> Tensor:
        outputs = as_floats(x)
        if outputs.shape[-self.mean.ndim :] != self.mean.shape:
            raise wrong_shape(self, f"(..., {', '.join(map(str, self.mean.shape))})", outputs)
        return outputs * self.std + self.mean
