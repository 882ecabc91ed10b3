"""Reading back what a stored report.html shows."""

import html
import re

from topology_recovery.release.numbers import PLOT

_NUMBER = re.compile(r'<(span|div) class="number" id="([^"]*)" tabindex="0">(.*?)<code>', re.DOTALL)


def shown_numbers(page: str) -> dict[str, str]:
    """By id."""
    return {
        html.unescape(name): html.unescape(text) if tag == "span" else PLOT
        for tag, name, text in _NUMBER.findall(page)
    }


def shown_texts(page: str) -> set[tuple[str, ...]]:
    """The rows and paragraphs of a report of format 1, which has no ids."""
    rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in re.findall(r"<tr>.*?</tr>", page)]
    paragraphs = [[text] for text in re.findall(r"<p [^>]*>(.*?)</p>", page)]
    return {tuple(map(html.unescape, texts)) for texts in (*rows, *paragraphs)}
