"""The page as Chromium lays it out."""

import pytest

import reqlang

CELL = "</code><img src=a.png><script>document.title=1</script>"
NAME = '"><iframe src=frame.html>' + "W" * 150
MESSAGE = "</style><link rel=stylesheet href=sheet.css>"
OVERFLOWING = """() => [...document.querySelectorAll('html, .reqlang-report, th, td, li, h3')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.outerHTML.slice(0, 80))"""
SHARES = """bar => Object.fromEntries([...bar.children].map(
    part => [part.className, part.getBoundingClientRect().width / bar.clientWidth]))"""
LOOKS = """() => [...document.querySelectorAll('#host, #host *')].map(box => getComputedStyle(box))
    .map(look => [...look].map(key => look.getPropertyValue(key)))"""


def test_the_page_in_a_browser(page, tmp_path):
    rules = reqlang.loads(
        f"input n: optional int  input note: text  output y: bool "
        f'rule `{NAME}` "{MESSAGE}": n < 600 and (note != "" or n < 0) '
        + " ".join(f"rule above_{limit}: n >= {limit} or y" for limit in range(10, 310, 10))
    )
    data = {"n": [*range(900), *[None] * 100], "note": [CELL] * 1000, "y": [False] * 1000}
    report = rules.validate(data)
    path = tmp_path / "report.html"
    path.write_text(report.to_html(), encoding="utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    assert not page.locator("script, img, iframe, link[rel=stylesheet]").count()
    assert page.title().startswith("FAILED")
    for users_text in (NAME, MESSAGE, CELL):
        assert users_text in page.inner_text("body")

    bars = page.locator(".rq-bar")
    assert bars.count() == 31
    assert not bars.last.is_visible()
    page.emulate_media(media="print")
    assert bars.last.evaluate("bar => bar.checkVisibility()")
    page.emulate_media(media="screen")
    for summary in page.locator("summary").all():
        summary.click()
    assert bars.last.is_visible()

    for width in (1280, 760, 375, 320):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING) == [], width
        shares = page.locator(".rq-rules tr", has_text=NAME).locator(".rq-bar").evaluate(SHARES)
        expected = {"rq-passed": 0.6, "rq-failed": 0.3, "rq-unknown": 0.1}
        assert shares == pytest.approx(expected, abs=0.01)

    patterns = "parts => parts.map(part => getComputedStyle(part).backgroundImage.split('(')[0])"
    assert len(set(bars.first.locator("span").evaluate_all(patterns))) == 3

    inks = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        inks.add(page.evaluate("getComputedStyle(document.querySelector('h1')).color"))
    assert inks == {"rgb(0, 0, 0)", "rgb(255, 255, 255)"}

    host = "<div id=host><h1>a</h1><table><tr><th>b<td><code>c</code></table><ul><li>d</ul></div>"
    page.set_content(host)
    alone = page.evaluate(LOOKS)
    page.set_content(host + report._repr_html_())
    assert page.evaluate(LOOKS) == alone

    assert requests == [path.as_uri()]
