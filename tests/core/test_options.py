import math

import numpy as np
import pytest

import reqlang

RULES = "output n: int in 0..1000000000  rule odd: n % 2 == 1 and n > 4"


@pytest.mark.parametrize("timeout", [3.9e6, 4294967.297, 1e300, 10**400, math.inf])
def test_a_vast_timeout_is_no_limit(timeout):
    assert reqlang.loads(RULES, timeout=timeout).minimum(None) == 5


@pytest.mark.parametrize("value", [-(10**400), math.nan, np.ones(2), True, "1"], ids=type)
def test_what_is_no_usable_number_is_named(value):
    with pytest.raises(reqlang.DataError, match="`timeout`"):
        reqlang.loads(RULES, timeout=value)
    with pytest.raises(reqlang.DataError, match="`confidence`"):
        reqlang.loads(RULES).audit(None, [5], [5], confidence=value)
