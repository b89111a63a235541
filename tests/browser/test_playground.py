"""The playground in a real JupyterLab. One notebook serves most tests, since starting is slow."""

import re

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.jupyter import PATIENCE, command, jupyter_lab, set_theme

MARKUP = "<img src=x onerror=window.injected=1>"
CELLS = [
    "import numpy as np, nn\nplayground = nn.playground()\nplayground",
    "x = np.random.default_rng(0).normal(size=(90, 2))\n"
    f"y = np.array([{MARKUP!r}, 'b', 'c'])[np.digitize(x[:, 0], [-0.5, 0.5])]\n"
    "nn.playground((x, y), hidden=[8] * 6, epochs=5)",
]
RESTORE = "playground.set(**vars(nn.playground().settings)); playground.reset()"

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def page(lab, browser):
    with lab.open(browser, CELLS, height=1300) as page:
        expect(page.locator(".ggp-epoch")).to_have_text(["0", "5"])
        yield page


@pytest.fixture
def widget(page):
    """The first playground. Afterwards it is as new, and a script error fails the test."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    widget = page.locator(".ggp").first
    yield widget
    press(widget, "Reset")
    in_kernel(page, RESTORE)
    expect(widget.get_by_label("Learning rate")).to_have_value("0.03")
    expect(widget.locator(".ggp-wire")).to_have_count(18)
    expect(widget.locator(".ggp-epoch")).to_have_text("0")
    assert not errors


def in_kernel(page, code):
    """What this code prints in the notebook's kernel."""
    script = """async (code) => {
        const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
        const request = kernel.requestExecute({ code });
        let text = "";
        request.onIOPub = ({ content }) => { text += content.text ?? content.evalue ?? ""; };
        await request.done;
        return text.trim();
    }"""
    return page.evaluate(script, code)


def press(widget, name):
    widget.get_by_role("button", name=name, exact=True).click()


def picture(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_play_learns_and_the_code_on_the_page_repeats_it(page, widget):
    before = picture(widget.locator(".ggp-map canvas"))
    press(widget, "Play")
    expect(widget.locator(".ggp-epoch")).to_have_text(re.compile(r"\d\d"))
    widget.get_by_label("Optimizer").select_option(label="Adam")
    widget.get_by_label("Fast").check()
    expect(widget.locator(".ggp-test-loss")).to_have_text(re.compile(r"^0\.0"))
    press(widget, "Pause")
    widget.get_by_label("Fast").uncheck()
    widget.get_by_text("Python code").click()
    expect(widget.locator("pre")).to_contain_text("optim.Adam")
    names = {}
    exec(widget.locator("pre").text_content(), names)
    widget.get_by_text("Python code").click()
    live = in_kernel(page, "print(playground.model([1, 1]).item(), playground.epoch)").split()
    assert names["model"]([1, 1]).item() == float(live[0])
    expect(widget.locator(".ggp-epoch")).to_have_text(f"{int(live[1]):,}")
    assert picture(widget.locator(".ggp-map canvas")) != before


def test_the_network_is_reshaped_by_clicks_and_by_a_cell(page, widget):
    widget.get_by_label("Add a unit to layer 2").dblclick()
    widget.get_by_label("Add a layer").click()
    widget.get_by_label("Feature x₁x₂").click()
    expect(widget.locator(".ggp-wire")).to_have_count(3 * 4 + 4 * 4 + 4 * 4 + 4)
    assert in_kernel(page, "print(playground.settings.hidden)") == "(4, 4, 4)"
    in_kernel(page, "playground.set(hidden=[], features='x1', lr=0.05); playground.train(7)")
    expect(widget.locator(".ggp-epoch")).to_have_text("7")
    expect(widget.get_by_label("Learning rate")).to_have_value("0.05")
    widget.get_by_label("Feature x₁", exact=True).click()
    expect(widget.get_by_role("alert")).to_contain_text("at least one input feature")


def test_a_click_on_a_line_gives_its_chain_rule_and_its_value_can_be_set(page, widget):
    line = widget.locator(".ggp-wires").last.locator(".ggp-target").last
    line.scroll_into_view_if_needed()
    box = line.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(widget.locator(".ggp-total")).to_contain_text("∂W3[0,1]")
    texts = widget.locator(".ggp-term b").all_text_contents()
    total, *factors = (float(text.replace("−", "-")) for text in texts)
    assert len(factors) == 2 and total == pytest.approx(np.prod(factors), rel=0.02)
    widget.get_by_label("Value").fill("2.5")
    page.keyboard.press("Enter")
    expect(line).to_have_text("h2[1] → output: 2.5")
    assert in_kernel(page, "print(playground.model[4].weight[0, 1].item())") == "2.5"


def test_divergence_shows_a_message_and_reset_recovers(widget):
    for label, choice in {"Data set": "plane", "Activation": "identity"}.items():
        widget.get_by_label(label).select_option(label=choice)
    expect(widget.get_by_label("Diagnosis")).to_contain_text("missing activation since epoch 0")
    widget.get_by_label("Learning rate").select_option("10")
    press(widget, "Play")
    expect(widget.get_by_role("alert")).to_contain_text("diverged")
    expect(widget.locator(".ggp-play")).to_have_text("Play")
    widget.get_by_label("Learning rate").select_option("0.01")
    press(widget, "Reset")
    press(widget, "Step")
    expect(widget.locator(".ggp-epoch")).to_have_text("1")
    expect(widget.get_by_role("alert")).to_be_hidden()


def test_the_keyboard_reaches_everything_and_leaves_the_cells_alone(page, widget):
    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    widget.locator(".ggp-play").focus()
    keys("Tab", "Space")
    expect(widget.locator(".ggp-epoch")).to_have_text("1")
    keys("Tab", "Tab", "Tab", "x")  # in a notebook, x cuts the cell
    expect(widget.get_by_label("Data set")).to_have_value('"xor"')
    expect(widget.locator(".ggp-epoch")).to_have_text("0")
    widget.get_by_label("Add a layer").focus()
    keys("Tab", "ArrowDown", "ArrowDown", "Enter")
    expect(widget.get_by_label("Feature x₁²")).to_have_attribute("aria-pressed", "true")
    keys("ArrowRight", "Enter")
    expect(widget.locator(".ggp-output .ggp-title")).to_contain_text("h1[2]")
    expect(widget.locator(".ggp-total")).to_contain_text("∂W1[2,0]")
    keys(*["Tab"] * 6, "End")
    expect(widget.locator(".ggp-total")).to_contain_text("∂b1[2]")
    expect(page.locator(".jp-Cell")).to_have_count(len(CELLS))


def test_labels_stay_text(page):
    own = page.locator(".ggp").last
    expect(own.locator(".ggp-output .ggp-legend span")).to_have_text([MARKUP, "b", "c"])
    assert own.locator("img").count() == 0 and page.evaluate("window.injected") is None


def test_a_phone_needs_no_sideways_scrolling(page):
    own = page.locator(".ggp").last
    own.get_by_label("Unit h1[0]").click()
    expect(own.locator(".ggp-total")).to_be_visible()
    page.set_viewport_size({"width": 375, "height": 800})
    page.wait_for_function("document.querySelector('.ggp').clientWidth < 375")
    assert own.evaluate("root => root.scrollWidth <= root.clientWidth")
    assert own.locator(".ggp-map").bounding_box()["width"] > 150
    page.set_viewport_size({"width": 1200, "height": 1300})


def test_it_follows_the_theme(page):
    def brightness(name):
        colour = page.locator(".ggp").first.evaluate(f"root => getComputedStyle(root).{name}")
        return np.mean([float(part) for part in re.findall(r"[\d.]+", colour)[:3]])

    assert brightness("color") < 60 and brightness("backgroundColor") > 200
    set_theme(page, "Dark")
    assert brightness("color") > 200 and brightness("backgroundColor") < 60
    set_theme(page, "Light")


def test_a_restarted_kernel_is_noticed(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.evaluate("document.querySelector('.ggp-play')?.click()")
    expect(page.get_by_text("run this cell again").first).to_be_visible()
    command(page, "notebook:run-all-cells")
    expect(page.locator(".ggp-epoch")).to_have_text(["0", "5"])


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_saved_notebook_shows_the_still_picture(lab, browser, page, is_trusted):
    expect(page.locator(".jp-OutputArea img")).to_have_count(2)
    expect(page.locator(".jp-OutputArea img").first).to_be_hidden()
    command(page, "docmanager:save")
    path = page.evaluate("jupyterapp.shell.currentWidget.context.path")
    saved = nbformat.read(lab.folder / path, 4)
    if not is_trusted:
        saved.metadata.title = "Changed elsewhere"
    with lab.open(browser, saved, run=False) as reopened:
        if is_trusted:
            expect(reopened.get_by_text("model not found").first).to_be_visible()
        still = reopened.locator(".jp-OutputArea img").first
        expect(still).to_be_visible()
        expect(still).to_have_js_property("naturalWidth", 576)
