"""Attention (Vaswani et al., 2017): each query averages the values whose keys it matches."""

import math
from typing import Any

import numpy as np

from autograd import ShapeError, Tensor, affine, as_tensor, where
from nn import init
from nn.layers.common import as_floats, filled, whole_number, wrong_shape
from nn.layers.dropout import dropout, dropout_rate
from nn.layers.linear import Linear
from nn.module import Module, Parameter


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """softmax(QKᵀ/√d) V, for Q (..., queries, d), K (..., keys, d) and V (..., keys, any).

    `attn_mask` is True where a query may look at a key, or holds floats to add to the scores.
    `is_causal` hides later keys too. A query that may look at nothing gives zeros.
    """
    q, k, v = as_floats(query), as_floats(key), as_floats(value)
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ShapeError(
            "scaled_dot_product_attention needs a query (..., queries, d), a key (..., keys, d) "
            f"and a value (..., keys, any), not shapes {q.shape}, {k.shape} and {v.shape}"
        )
    masks = [] if attn_mask is None else [_as_mask("attn_mask", attn_mask, true_hides=False)]
    return dropout(attention_weights(q, k, masks, is_causal, scale), dropout_rate(dropout_p)) @ v


def attention_weights(
    q: Tensor, k: Tensor, masks: list[Tensor], is_causal: bool, scale: float | None = None
) -> Tensor:
    """How much each query looks at each key. A mask is True for what is seen, or is added."""
    scores = q @ k.mT * (1 / math.sqrt(q.shape[-1]) if scale is None else scale)
    queries, keys = scores.shape[-2:]
    seen: Any = np.tri(queries, keys, dtype=bool) if is_causal else np.ones(keys, bool)
    if not masks:
        return (where(seen, scores, -math.inf) if is_causal else scores).softmax()
    for mask in masks:
        lengths = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
        if mask.ndim > scores.ndim or any(have not in (1, need) for have, need in lengths):
            raise ShapeError(
                "attn_mask must broadcast to the scores (..., queries, keys), here "
                f"{scores.shape}, but has shape {mask.shape}"
            )
        if mask.dtype.kind == "f":
            added, mask = mask, mask != -math.inf
            scores = scores + where(mask, added, 0).astype(scores.dtype)
        seen = mask & seen
    # The softmax of a row that is all −inf would be 0/0, so leave that row unmasked, and zero it.
    is_blind = ~seen.any(-1, keepdims=True)
    return where(is_blind, 0, where(seen | is_blind, scores, -math.inf).softmax())


def _as_mask(name: str, given: Any, true_hides: bool) -> Tensor:
    """Floats, or booleans that are True for what is seen."""
    mask = as_tensor(np.asarray(given) if isinstance(given, list | tuple) else given)
    if mask.dtype.kind not in "bf":
        raise TypeError(
            f"{name} holds booleans, True for a key that is {'hidden' if true_hides else 'seen'}, "
            f"or floats to add to the scores, not {mask.dtype}. Compare it, as in `mask == 1`"
        )
    return ~mask if true_hides and mask.dtype.kind == "b" else mask


def _projection(outputs: int, inputs: int) -> Parameter:
    weight = filled((outputs, inputs), 0)
    init.xavier_uniform(weight)
    return weight


class MultiheadAttention(Module):
    """Attention in `num_heads` learned subspaces: `output, weights = layer(query, key, value)`.

    Inputs are (time, batch, features), or (batch, time, features) with `batch_first`, or one
    sequence (time, features). `key_padding_mask` is (batch, keys), and `attn_mask` is (queries,
    keys) or (batch × heads, queries, keys). As in PyTorch, True in these masks hides a key, which
    is the opposite of `scaled_dot_product_attention`. Masks of floats are added to the scores.
    """

    setting_names = ("embed_dim", "num_heads", "batch_first")

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
    ) -> None:
        self.embed_dim = size = whole_number("embed_dim", embed_dim)
        self.num_heads = whole_number("num_heads", num_heads)
        if embed_dim % num_heads:
            raise ValueError(f"{num_heads} heads cannot share {embed_dim} features equally")
        self.kdim = size if kdim is None else whole_number("kdim", kdim)
        self.vdim = size if vdim is None else whole_number("vdim", vdim)
        self.dropout, self.bias = dropout_rate(dropout), bool(bias)
        self.batch_first = bool(batch_first)
        # The three projections are stacked in one matrix, if their shapes allow.
        self.in_proj_weight = (
            _projection(3 * size, size) if size == self.kdim == self.vdim else None
        )
        if self.in_proj_weight is None:
            self.q_proj_weight = _projection(size, size)
            self.k_proj_weight = _projection(size, self.kdim)
            self.v_proj_weight = _projection(size, self.vdim)
        self.in_proj_bias = filled(3 * size, 0) if bias else None
        self.out_proj = Linear(size, size, bias)
        if self.out_proj.bias is not None:
            init.zeros(self.out_proj.bias)

    def forward(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        inputs = self._checked(query, key, value)
        q, k, v = (self._heads(x, part) for part, x in enumerate(inputs))
        masks = self._masks(key_padding_mask, attn_mask, q.shape[:-3], q.shape[-2], k.shape[-2])
        weights = dropout(attention_weights(q, k, masks, is_causal), self.dropout, self.training)
        joined = (weights @ v).swapaxes(-3, -2).reshape(inputs[0].shape)
        output = self._batch_first(self.out_proj(joined))
        if not need_weights:
            return output, None
        return output, weights.mean(-3) if average_attn_weights else weights

    def _batch_first(self, x: Tensor) -> Tensor:
        """From the caller's order of axes to (batch, time, features), and back."""
        return x.swapaxes(0, 1) if x.ndim == 3 and not self.batch_first else x

    def _heads(self, x: Tensor, part: int) -> Tensor:
        """The queries, keys or values of each head: (batch, heads, time, features / heads)."""
        rows = slice(part * self.embed_dim, (part + 1) * self.embed_dim)
        if self.in_proj_weight is None:
            weight: Tensor = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)[part]
        else:
            weight = self.in_proj_weight[rows]
        x = affine(x, weight, None if self.in_proj_bias is None else self.in_proj_bias[rows])
        shape = (*x.shape[:-1], self.num_heads, self.embed_dim // self.num_heads)
        return x.reshape(shape).swapaxes(-3, -2)

    def _checked(self, *given: Any) -> list[Tensor]:
        inputs = [as_tensor(x).astype(self.out_proj.weight.dtype) for x in given]
        axes = "batch, time" if self.batch_first else "time, batch"
        widths = {"a query": self.embed_dim, "a key": self.kdim, "a value": self.vdim}
        for x, (what, width) in zip(inputs, widths.items(), strict=True):
            if x.ndim not in (2, 3) or x.shape[-1] != width:
                raise wrong_shape(self, f"({axes}, {width})", x, what)
        q, k, v = map(self._batch_first, inputs)
        if q.shape[:-2] != k.shape[:-2] or k.shape[:-1] != v.shape[:-1]:
            raise ShapeError(
                f"MultiheadAttention takes inputs ({axes}, features) of one batch size, with a "
                f"value for each key, not shapes {', '.join(str(x.shape) for x in inputs)}"
            )
        return [q, k, v]

    def _masks(
        self, padding: Any, pairs: Any, batch: tuple[int, ...], queries: int, keys: int
    ) -> list[Tensor]:
        """The given masks, lined up with scores of shape (batch, heads, queries, keys)."""
        masks = []
        if padding is not None:
            mask = _as_mask("key_padding_mask", padding, true_hides=True)
            if mask.shape != (*batch, keys):
                raise wrong_shape(self, str((*batch, keys)), mask, "a key_padding_mask")
            masks.append(mask[..., None, None, :])
        if pairs is not None:
            mask = _as_mask("attn_mask", pairs, true_hides=True)
            per_head = (math.prod(batch) * self.num_heads, queries, keys)
            if mask.shape == per_head:
                mask = mask.reshape((*batch, self.num_heads, queries, keys))
            elif mask.shape != (queries, keys):
                raise wrong_shape(self, f"{(queries, keys)} or {per_head}", mask, "an attn_mask")
            masks.append(mask)
        return masks
