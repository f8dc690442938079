import pytest

from reqlang.io.tables import fill_tables
from reqlang.language.checker import check
from reqlang_grammar import Source


@pytest.fixture(scope="session")
def program_of():
    def build(text, **tables):
        return check(Source("test.req", text), lambda found: fill_tables(found, tables, False))

    return build


@pytest.fixture(params=["z3", "sat"])
def engine(request):
    return request.param
