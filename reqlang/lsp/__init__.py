"""The language server that `reqlang lsp` runs."""

from reqlang.errors import needing_extra

with needing_extra("lsp", "pygls"):
    from reqlang.lsp.server import serve

__all__ = ["serve"]
