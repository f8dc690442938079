import pytest

import reqlang


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Random rules may not be linear. tests/engines/test_milp.py sees that most are."""
    try:
        return (yield)
    except reqlang.UnsupportedError as error:
        engine = getattr(item, "callspec", None) and item.callspec.params.get("engine")
        if engine == "milp" and "takes only linear rules" in str(error):
            pytest.skip(str(error))
        raise
