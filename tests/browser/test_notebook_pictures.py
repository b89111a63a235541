"""Pictures in a real JupyterLab, in a notebook that it does not trust."""

import nbformat
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from playwright.sync_api import expect

import nn
from autograd import Tensor, draw, explain, steps
from tests.browser.jupyter import jupyter_lab


def stored(*results):
    """A notebook that holds these as its cells' outputs."""
    cells = []
    for result in results:
        output = nbformat.v4.new_output("display_data", DisplayFormatter().format(result)[0])
        cells.append(nbformat.v4.new_code_cell("…", outputs=[output]))
    return nbformat.v4.new_notebook(cells=cells)


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    x = Tensor(3.0, True, name="x")
    w = Tensor([[1.0, -2.0], [3.0, 4.0]], True, name="W_1 {$#")
    loss = ((np.ones((3, 2)) @ w.T + w[0]).softmax(1) ** 3).mean()
    long = x
    for _ in range(80):
        long = long.sin()
    notebook = stored(
        draw(x * x),
        draw(nn.MLP([2, 16, 16, 1])),
        steps(loss),
        draw(long, max_nodes=1000, direction="right"),
        explain(loss, w, w[0, 1], max_paths=2),
    )
    with (
        jupyter_lab(tmp_path_factory.mktemp("lab")) as lab,
        lab.open(browser, notebook, run=False) as opened,
    ):
        yield opened


def test_every_picture_shows_though_the_notebook_is_not_trusted(page):
    images = page.locator(".jp-OutputArea img")
    expect(images).to_have_count(4)
    assert page.locator(".jp-OutputArea iframe").count() == 0
    for image in images.all():
        image.scroll_into_view_if_needed()
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
        assert image.bounding_box()["height"] > 50


def test_a_large_picture_scrolls_and_is_not_squeezed(page):
    image = page.locator(".jp-OutputArea img").last
    assert image.evaluate("image => image.width / image.naturalWidth") > 0.85
    assert (
        image.evaluate("({parentElement: box}) => (box.scrollLeft = 4000, box.scrollLeft)") == 4000
    )


def test_the_matrix_form_is_typeset(page):
    page.locator(".jp-RenderedLatex").scroll_into_view_if_needed()
    expect(page.locator(".jp-RenderedLatex mjx-mfrac").first).to_be_visible(timeout=60_000)
    assert page.locator("mjx-merror").count() == 0
