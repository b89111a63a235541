"""Reading a picture back, as a person would."""

import html
import re
from xml.etree import ElementTree


def cards(drawing):
    """The lines of text on each card, by its first line."""
    labels = re.findall(r"^\s+n\d+ \[(.*)", drawing.source, re.MULTILINE)
    found = [re.findall(r">([^<>]*[^<> ])</", label) for label in labels]
    return {html.unescape(first): [*map(html.unescape, others)] for first, *others in found}


def texts(drawing):
    """Every piece of text that Graphviz drew."""
    return [text.text for text in ElementTree.fromstring(drawing.svg).iterfind(".//{*}text")]
