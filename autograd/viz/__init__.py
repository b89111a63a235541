"""Seeing inside: pictures of graphs, the chain rule written out, and a backpropagation player.

All three read the real graph and run the engine's own rules. None of them changes `.grad`.
"""

from autograd.viz.drawing import draw
from autograd.viz.picture import Picture

__all__ = ["Picture", "draw"]
