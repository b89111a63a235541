"""A model as a safetensors file, which holds only numbers and text and runs no code.

`files` reads and writes the format. `describing` records a model's layers in it, with `values` for
their settings, and `rebuilding` makes the layers again. `models` puts these together.
"""

from nn.saving.files import FilePath
from nn.saving.models import load, load_model, save

__all__ = ["FilePath", "load", "load_model", "save"]
