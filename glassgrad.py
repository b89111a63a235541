"""Make `autograd`, `nn` and `optim` mean glassgrad's, wherever they would not.

That is in a notebook kernel that was running during the install, and beside PyPI's `autograd`,
which is another project. Google Colab is both. Elsewhere the three plain imports are enough.
"""

import sys
from pathlib import Path


def _take_precedence(*packages: str) -> None:
    here = Path(__file__).resolve().parent
    folder = (
        here / "_glassgrad" if (here / "_glassgrad").is_dir() else here
    )  # installed, or a clone
    # Worker processes inherit the path, so they find the same packages.
    sys.path.insert(0, str(folder))
    for package in packages:
        file = getattr(sys.modules.get(package), "__file__", None)
        if file is None or Path(file).resolve().parent != folder / package:
            # Code that has already imported the other project keeps its own reference to it.
            for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
                del sys.modules[name]


_take_precedence("autograd", "nn", "optim")

import autograd  # noqa: E402
import nn  # noqa: E402
import optim  # noqa: E402

__all__ = ["autograd", "nn", "optim"]
__version__ = autograd.__version__
