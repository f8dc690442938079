"""`cached_property`, without the lock that it has in Python 3.11.

That lock is one for all instances, so threads queue for it, and a fork can catch it held.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Threads that race may each compute the value, and all get the first one."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
