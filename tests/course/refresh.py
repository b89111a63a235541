"""Run notebooks and store their outputs: `python -m tests.course.refresh [NOTEBOOK ...]`."""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import nbformat

from tests.course.running import NOTEBOOKS, execute, read


def refresh(path):
    start = time.perf_counter()
    notebook = read(path)
    execute(notebook)
    nbformat.write(notebook, path)
    print(f"refreshed {os.path.basename(path)} in {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    # One notebook for each core, so none of them should start threads of its own.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor() as pool:
        runs = {path: pool.submit(refresh, path) for path in sys.argv[1:] or NOTEBOOKS}
    failures = [f"{path}: {run.exception()}" for path, run in runs.items() if run.exception()]
    sys.exit("\n".join(failures) or None)
