import os
import shutil

import pytest

import reqlang

NO_BROWSER = "they need `chromium` on PATH; on Debian: sudo apt-get install chromium"
QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-component-update"]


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


def pytest_terminal_summary(terminalreporter):
    skipped = sum(
        NO_BROWSER in str(each.longrepr) for each in terminalreporter.stats.get("skipped", ())
    )
    if skipped:
        terminalreporter.write_line(f"Skipped {skipped} browser tests: {NO_BROWSER}", yellow=True)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(NO_BROWSER)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)
        # The page's policy is a second defence, which must not hide a fault in the first.
        yield browser.new_page(bypass_csp=True)
        browser.close()
