"""Makes one pytest run a round of the soak, and logs each test as lines of JSON."""

import json
import random
import time

import pytest

from tests.support import tally


def pytest_addoption(parser):
    parser.addoption("--soak-log", required=True)
    parser.addoption("--soak-until", type=float, required=True, help="a Unix time")


def _parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def pytest_collection_modifyitems(items):
    """Keep the seeded tests. Shuffled, a round that is cut short still has some of each."""

    def place(item):
        # The tests of one file stay together, since they share its brute force.
        given = _parameters(item)
        return random.Random(f"{item.path.name} {given.get('shape')} {given['seed']}").random()

    items[:] = sorted((item for item in items if "seed" in _parameters(item)), key=place)


def _log(item, **fields):
    with open(item.config.getoption("soak_log"), "a", encoding="utf-8") as log:
        print(json.dumps({"test": item.nodeid} | fields), file=log)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    _log(item, outcome="started")  # So that a crash or a hang has a name.
    failures, start = item.session.testsfailed, time.monotonic()
    result = yield
    outcome = "passed" if item.session.testsfailed == failures else "failed"
    _log(item, outcome=outcome, seconds=time.monotonic() - start, notes=tally.take())
    if time.time() > item.config.getoption("soak_until"):
        item.session.shouldstop = "the time is up"
    return result
