"""The block that a transformer repeats (Vaswani et al., 2017)."""

from typing import Any

from autograd import Tensor, as_tensor
from nn.layers.activations import Activation, make_activation
from nn.layers.attention import MultiheadAttention
from nn.layers.common import whole_number, wrong_shape
from nn.layers.dropout import dropout, dropout_rate
from nn.layers.linear import Linear
from nn.layers.normalization import LayerNorm
from nn.module import Module


class TransformerEncoderLayer(Module):
    """Self-attention, then a small MLP at each position. Each adds its result to its input.

    Normalization follows each sum, or with `norm_first` comes before each part, as in GPT. Shapes
    and masks are `MultiheadAttention`'s.
    """

    setting_names = ("d_model", "nhead", "batch_first", "norm_first")

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
    ) -> None:
        self.d_model, self.nhead = whole_number("d_model", d_model), whole_number("nhead", nhead)
        self.dim_feedforward = whole_number("dim_feedforward", dim_feedforward)
        self.dropout, self.layer_norm_eps = dropout_rate(dropout), float(layer_norm_eps)
        self.batch_first, self.norm_first = bool(batch_first), bool(norm_first)
        self.bias = bool(bias)
        self.self_attn = MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first)
        self.linear1 = Linear(d_model, dim_feedforward, bias)
        self.activation = make_activation(activation)
        self.linear2 = Linear(dim_feedforward, d_model, bias)
        self.norm1 = LayerNorm(d_model, layer_norm_eps, bias=bias)
        self.norm2 = LayerNorm(d_model, layer_norm_eps, bias=bias)

    def forward(
        self,
        src: Any,
        src_mask: Any = None,
        src_key_padding_mask: Any = None,
        is_causal: bool = False,
    ) -> Any:
        x = as_tensor(src).astype(self.linear1.weight.dtype)
        if x.ndim not in (2, 3) or x.shape[-1] != self.d_model:
            axes = "batch, time" if self.batch_first else "time, batch"
            raise wrong_shape(self, f"({axes}, {self.d_model})", x)
        if self.norm_first:
            x = x + self._attend(self.norm1(x), src_mask, src_key_padding_mask, is_causal)
            return x + self._feed_forward(self.norm2(x))
        x = self.norm1(x + self._attend(x, src_mask, src_key_padding_mask, is_causal))
        return self.norm2(x + self._feed_forward(x))

    def _attend(self, x: Tensor, mask: Any, padding: Any, is_causal: bool) -> Tensor:
        output, _ = self.self_attn(
            x, x, x, padding, need_weights=False, attn_mask=mask, is_causal=is_causal
        )
        return self._drop(output)

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self._drop(self.linear2(self._drop(self.activation(self.linear1(x)))))

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout, self.training)
