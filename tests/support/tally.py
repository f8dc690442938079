"""What the random tests have compared with an independent answer. Only a soak keeps count."""

import hashlib
import os

SOAK = os.environ.get("REQLANG_SOAK")  # The first seed of a round, or None in the quick tests.
_noted = []


def _digest(text):
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def _spelling(x):
    """The same for two equal sets, whatever order they were filled in."""
    return repr([sorted(map(repr, v)) if isinstance(v, set) else v for v in x.values()])


def compared(kind, text, xs=()):
    """Note answers about a rule file, after asserting them. One about the whole file has no x."""
    if SOAK:
        rules = _digest(text)
        _noted.append((kind, rules, [_digest(rules + _spelling(x)) for x in xs]))


def take():
    """Each note since the last call: its kind, and digests of its rule file and its cases."""
    taken, _noted[:] = _noted[:], []
    return taken
