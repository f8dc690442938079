"""A report as HTML: a page of its own, or a fragment for a notebook."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from reqlang.validation import figures, text
from reqlang.validation.tally import MAX_PAIRED
from reqlang.wording import counted
from reqlang_grammar import printable, quote_name

if TYPE_CHECKING:
    import jinja2

    from reqlang.validation.report import Report

_UNFOLDED = 15  # How much of a long list shows before the reader asks for the rest.
_LISTED_PAIRS = 5


def as_html(report: Report, *, whole_page: bool) -> str:
    return _template().render(report=report, whole_page=whole_page)


def _shown(value: object) -> object:
    """What every `{{ }}` passes through before it is escaped."""
    if isinstance(value, int):
        return f"{value:,}"
    return value if hasattr(value, "__html__") else printable(str(value))  # A macro's own markup.


@cache
def _template() -> jinja2.Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reqlang.validation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(name=quote_name, counted=counted)
    environment.globals.update(
        text=text,
        figures=figures,
        verdicts=("passed", "failed", "unknown"),
        unfolded=_UNFOLDED,
        most_paired=MAX_PAIRED,
        listed_pairs=_LISTED_PAIRS,
    )
    return environment.get_template("report.html")
