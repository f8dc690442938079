"""A report as HTML: a page of its own, or a fragment for a notebook."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from reqlang.report import text
from reqlang_grammar import printable

if TYPE_CHECKING:
    import jinja2

    from reqlang.report.report import Report


def as_html(report: Report, *, whole_page: bool) -> str:
    return _template().render(report=report, whole_page=whole_page, text=text)


@cache
def _template() -> jinja2.Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reqlang.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: f"{value:,}" if isinstance(value, int) else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("report.html")
