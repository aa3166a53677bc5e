from html.parser import HTMLParser

import popdsl
from tests.authoring.texts import ODD


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_page_shows_the_model_and_its_text_stays_text():
    model = popdsl.parse(ODD + '# <script>alert("x")</script>\n')
    page = Page(model._repr_html_())
    assert not page.tags & {"b", "script"}
    for text in (model.title, model.text, popdsl.fingerprint(model), "B.p.centre~ Normal(30, 5) in [20, 40]"):
        assert text in page.text
