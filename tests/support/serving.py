"""A real `reqlang serve` on the loopback address."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2
from prometheus_client.parser import text_string_to_metric_families


class Served(httpx2.Client):
    def __init__(self, process, token):
        self.process = process
        address = re.fullmatch(r"Serving on (http://127\.0\.0\.1:\d+)\n", process.stderr.readline())
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=address[1], headers=headers, timeout=120, trust_env=False)

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


@contextmanager
def serving(rules, *flags, token=None):
    command = [sys.executable, "-m", "reqlang", "serve", str(rules), "--port", "0", *flags]
    environment = {name: value for name, value in os.environ.items() if name != "REQLANG_TOKEN"}
    environment |= {"REQLANG_TOKEN": token} if token else {}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            with Served(process, token) as served:
                assert served.get("/healthz").status_code == 200
                yield served
        finally:
            process.terminate()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
