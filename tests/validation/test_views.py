from html.parser import HTMLParser

import pytest

import reqlang

TEXT = """\
FAILED: 6 of 7 rows did not pass.

rule                passed  failed  unknown
adult (assumption)       6       0        1
capped                   2       4        1

adult (assumption)
  | age >= 18
  row 6: unknown, with age = "old" (invalid)

capped: No more than 10
  | n <= 10
  row 1: n = 11
  row 2: n = 12
  row 3: n = 13
  row 5: unknown, with n = missing
  and 1 more

column age: 1 invalid cell
  row 6: expected a whole number, got "old"

What to do next
  Correct the invalid cells, or the declaration, starting with age. A column that may be empty \
must be `optional`.
  Start with capped, which fails on 57.1% of the rows: correct them, or change it if they are right.
  An unknown rule met a missing value or a zero divisor. Fill the value in, or say what should \
happen with `is missing`."""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts += [data.strip()] * bool(data.strip())


@pytest.fixture
def report():
    rules = reqlang.loads(
        "input age: int  input n: optional int  assume adult: age >= 18 "
        'rule capped "No more than 10": n <= 10'
    )
    return rules.validate({"age": [30] * 6 + ["old"], "n": [1, 11, 12, 13, 14, None, 2]})


def test_the_text(report):
    assert str(report.without_run()) == TEXT


def test_the_page_holds_the_counts_and_examples(report):
    texts = "|".join(Page(report.to_html()).texts)
    for part in [
        "6 of 7 rows",
        "|capped|No more than 10|2|4|1|",
        "row 1:|n = 11",
        "and 1 more",
        'got "old"',
    ]:
        assert part in texts


def test_the_notebook_view_is_the_page_without_its_frame(report):
    assert report._repr_html_() in report.to_html()
    assert Page(report.to_html()).tags - Page(report._repr_html_()).tags >= {"html", "body"}


def test_users_text_stays_text(tmp_path):
    rules = reqlang.loads(
        "input `<b>`: text  input `<i>`: int  output `<s>`: bool  rule `<q>`: `<s>` "
        'rule `<u>` "<script>{{ 7 * 7 }}\\u001b[2J\\nOK": `<b>` == ""'
    )
    path = tmp_path / "<em>\x1b.csv"
    path.write_text("<b>,<i>\n<img src=x>\x1b[31m,<hr>\u202e\n", encoding="utf-8")
    report = rules.validate(path)

    page = Page(report.to_html())
    markup = {"b", "i", "s", "q", "u", "script", "em", "img", "hr"}
    assert not page.tags & markup
    for view in (" ".join(page.texts), str(report)):
        assert all(f"<{tag}" in view for tag in markup)
        assert "{{ 7 * 7 }}" in view
        assert not any(acted_on in view for acted_on in ("\x1b", "\u202e", "\nOK"))
