"""Training and prediction. To read it, start with `fitting.py`, then `loop.py`."""
