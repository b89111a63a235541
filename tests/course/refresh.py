"""Run notebooks and store their outputs: `python -m tests.course.refresh [NOTEBOOK ...]`."""

import sys

import nbformat

from tests.course.running import NOTEBOOKS, execute, read

if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        notebook = read(path)
        execute(notebook)
        nbformat.write(notebook, path)
        print(f"refreshed {path}")
