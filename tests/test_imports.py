"""No module needs itself, however long the way round."""

from graphlib import TopologicalSorter

import grimp


def test_there_is_no_import_cycle():
    """Imports within functions count. Those for annotations alone never run, and do not."""
    packages = "reqlang", "reqlang_grammar", "reqlang_solvers"
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    needs = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(needs).static_order())  # Its `CycleError` names the cycle.
    assert order.index("reqlang.errors") < order.index("reqlang.verifier")
