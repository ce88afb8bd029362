import pytest

from moderation.connectors.markup import text_of


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>One<br />two</p><p>1 &lt; 2 &amp;&amp; &lt;b&gt;</p>", "One\ntwo\n\n1 < 2 && <b>"),
        ('<a href="https://a.test/x"><span>https://</span><span>a.test/x</span></a>', "https://a.test/x"),
        ('<a href="https://a.test/@Bo">@<span>bo</span></a> <a href="https://a.test/tags/x">#X</a>', "@bo #X"),
        ('<a href="https://pills.test/">@bo</a>', "@bo (https://pills.test/)"),
        ('<a href="https://pills.test/">https://bank.test/</a>', "https://bank.test/ (https://pills.test/)"),
        ("<![odd[ text", "<![odd[ text"),
    ],
)
def test_html_becomes_its_text_and_no_link_hides_where_it_leads(html, text):
    assert text_of(html) == text
