"""Keep, repair or reject; results; query counts."""

from reqlang.core.preloading import preload_before_forks

preload_before_forks()
