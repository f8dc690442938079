"""Database URLs, and how to show them in messages without their passwords."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_plus

from reqlang.errors import DataError, needing_extra

if TYPE_CHECKING:
    from sqlalchemy import URL

_SECRET_KEY = r"(?:pass|pwd|secret|token|key|credential)\w*\s*(?:=|%3D)"
# Also what is nearly one, such as a URL that lost a slash, since it holds the same password.
_URL = re.compile(r"://|\w\w:.*@|\w\w:/.*:|(?:password|passwd|pwd)\s*=", re.I | re.S)
_IN_TEXT = re.compile(
    r"(:/+[^\s:/]*:)\S*(?=@)|((?:password|passwd|pwd)(?:=(?!=)|%3D))[^\s'\")]+", re.I
)


def is_url(path: str | os.PathLike[str]) -> bool:
    return bool(_URL.search(os.fspath(path))) and not os.path.lexists(path)


def parse_url(text: str) -> URL:
    """A URL that would put part of a password in the host's place is refused."""
    with needing_extra("database", "SQLAlchemy"):
        from sqlalchemy import make_url
        from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    doubtful = text.count("@") > 1 or re.search(r"[?;].*=.*@", text, re.S)
    if url is None or (doubtful and ":///" not in text):
        raise DataError(
            "DATA is neither a file nor a URL such as postgresql://USER:PASSWORD@HOST/DATABASE, in "
            "which any other @ is written %40; it is not shown, since it may hold a password"
        )
    return url


def url_name(url: URL) -> str:
    """Only the server and the database, up to the first mark that may start an option."""
    port = "" if url.port is None else f":{url.port}"
    place = f"{url.host or ''}{port}/{url.database or ''}"
    return f"{url.drivername}://{re.split(r'[?;&=#@ ]', place)[0]}"


def without_passwords(text: str, url: str = "") -> str:
    """The text without what looks like a password, and without the secrets of this URL."""
    secrets = re.findall(r"://[^:/]*:(.+)@", url, re.S)
    for options in re.findall(f"{_SECRET_KEY}(.+)", url, re.I | re.S):
        # An unescaped mark cuts a password into what a driver takes for further options.
        secrets += [options, *re.split(r"[&;=#]|%3B", options, flags=re.I)]
    spellings = {read(each) for each in secrets for read in (str, unquote, unquote_plus)}
    for secret in sorted(filter(str.strip, spellings), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return _IN_TEXT.sub(r"\1\2***", text)
