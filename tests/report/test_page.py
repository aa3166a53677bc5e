"""The report and the notebook display, as a browser builds them."""

import base64
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import popdsl
from popdsl.results.html import result_html
from tests.results.test_comparison import BASE, NO_EVIDENCE, result
from tests.results.test_events import ALPHAS, SHAPE, SLOPE, data, exact_result

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = (
    r"</title></pre><script>document.write(6*7)</script><img src=x onerror=alert(1)> $\frac{$ {{7*7}} &amp;"
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def all(self, tag, attribute):
        return [attributes.get(attribute) for name, attributes in self.elements if name == tag]


def in_browser(path):
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        CHROMIUM,
        *FLAGS.split(),
        *as_root,
        f"--user-data-dir={path.parent / 'profile'}",
        path.as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert "CONSOLE" not in done.stderr  # where it would tell of anything that the page tried to load
    return Page(done.stdout)


def test_the_page_is_whole_and_hostile_names_stay_text(tmp_path):
    fit, catalog = exact_result(f"# {HOSTILE}\n{SLOPE}{SHAPE}", *data(), {"alpha": ALPHAS})
    events = (*catalog.events[:-1], replace(catalog.events[-1], name=f"${HOSTILE}"))
    source = fit.record.data.model_copy(
        update={"name": HOSTILE, "lost": {event.name: 0.01 for event in events}}
    )
    record = fit.record.model_copy(
        update={"title": HOSTILE, "data": source, "variance_sources": {HOSTILE: 0.1}}
    )
    popdsl.write_report(
        replace(fit, record=record), tmp_path / "report.html", replace(catalog, events=events)
    )

    page = in_browser(tmp_path / "report.html")
    assert page.all("section", "id") == [
        "verdict",
        "model",
        "parameters",
        "plots",
        "guards",
        "checks",
        "events",
    ]
    assert page.texts.count(HOSTILE) == 2  # the title and the heading
    assert f"${HOSTILE}" in page.texts
    assert f"# {HOSTILE}" in page.texts
    assert page.all("script", "src") == []
    assert {link[1:] for link in page.all("a", "href")} <= set(page.all("section", "id"))
    assert len(page.all("img", "src")) == 7
    for image in page.all("img", "src"):
        assert base64.b64decode(image.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    assert "Every predictive check passes" in page.text
    assert "left out" not in page.text


def test_an_undetermined_fit_without_its_catalog(tmp_path):
    lost = result("Lost", status="undetermined", reasons=["no room"], **NO_EVIDENCE)
    with pytest.warns(popdsl.PopdslWarning, match="has not seen the data"):
        popdsl.write_report(
            replace(lost, tree=BASE.tree.prune().drop_nodes(["posterior", "sample_stats"])),
            tmp_path / "r.html",
        )
    page = Page((tmp_path / "r.html").read_text())
    assert page.all("section", "id") == ["verdict", "model", "plots", "guards"]
    assert "UNDETERMINED: no room" in page.text
    assert "The catalog was not at hand" in page.text


def test_the_notebook_display():
    page = Page(result_html(result(HOSTILE, status="not converged", reasons=[HOSTILE])))
    assert HOSTILE in page.texts
    assert f"NOT CONVERGED: {HOSTILE}" in page.text
    assert page.all("script", "src") == page.all("img", "src") == []
    median = page.texts[page.texts.index("alpha") :]
    assert float(next(filter(None, median[1:]))) == pytest.approx(1.9847, abs=0.01)
