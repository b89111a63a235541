"""Seeing inside: pictures of graphs, the chain rule written out, and a backpropagation player.

All three read the real graph and run the engine's own rules. None of them changes `.grad`.
"""

from autograd.viz.chain_rule import explain
from autograd.viz.drawing import draw
from autograd.viz.explanation import Comparison, Explanation, Factor, Path
from autograd.viz.matrix_form import Equation, MatrixExplanation
from autograd.viz.picture import Picture
from autograd.viz.stepping import Step, Steps, steps

__all__ = [
    "Comparison",
    "Equation",
    "Explanation",
    "Factor",
    "MatrixExplanation",
    "Path",
    "Picture",
    "Step",
    "Steps",
    "draw",
    "explain",
    "steps",
]
