"""Each reply equals the library's. One server, which needs a token, answers most of these."""

import json
import random
from decimal import Decimal

import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from schemathesis import checks

import reqlang
from reqlang.serve import create_app
from tests.support.serving import serving

MARKUP = "<img src=a.png onerror=alert(1)></pre><script>document.title=1</script>"
RULES = f"""
input paid: decimal(2) in 0..
input order: optional {{id: text, lines: seq of real}}
input `<b>note`: optional text
output action: {{deny, review, refund}}
rule small "{MARKUP}": action == refund implies paid <= 0.3
rule adds_up: default(sum(order.lines) == paid, true) or action == deny
rule possible: paid < 1000000 or action > refund
rule quiet: default(`<b>note` == "", true) or action != review
warn round: paid % 1 == 0
"""
TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path = tmp_path_factory.mktemp("serve") / "rules.req"
    path.write_text(RULES)
    with serving(path, token=TOKEN) as served:
        yield served


def requests(count):
    rng = random.Random(0)
    for _ in range(count):
        x = {"paid": rng.choice([0, 0.3, 0.31, 0.301, 2, -1, 10**30, "x", None])}
        x |= rng.choice([{}, {"order": {"id": "é", "lines": [0.1, 0.2]}}, {"order": 3}])
        labels = ["deny", "review", "refund"]
        yield {"x": x} | rng.choice(
            [
                {"y": rng.choice([*labels, "other", 1, {"action": "refund"}])},
                {"probs": [rng.random() for _ in labels]},
                {"scores": {label: rng.gauss(0, 1) for label in labels}, "strategy": "minimum"},
                {"scores": [1, 2], "labels": ["deny", "refund"], "timeout": rng.uniform(1, 20)},
                {"candidates": rng.sample(labels, 2)},
            ]
        )


def test_replies_and_metrics_equal_the_librarys(service):
    rules, asked, before = reqlang.loads(RULES), list(requests(150)), service.metrics()
    expected = [rules.verify(**request, on_reject="mark").to_dict() for request in asked]
    assert [service.post("/verify", json=request).json() for request in asked[:100]] == expected[
        :100
    ]
    assert service.post("/verify_batch", json={"rows": asked[100:]}).json() == {
        "results": expected[100:]
    }
    rise = {key: value - before.get(key, 0) for key, value in service.metrics().items()}
    stats = rules.stats()
    assert all(stats["status"].values())
    for name, count in stats["rules"].items():
        assert rise["reqlang_rule_failures_total", name] == count
    assert rise["reqlang_warnings_total", "round"] == stats["warnings"]["round"] > 0
    assert rise["reqlang_answers_total", "", "kept"] == stats["status"]["kept"]
    assert rise["reqlang_answers_total", "infeasible", "rejected"] == stats["reasons"]["infeasible"]
    assert rise[("reqlang_oracle_queries_total",)] == rules.queries.oracle
    for pair in (request for request in asked if "y" in request):
        assert service.post("/check", json=pair).json() == rules.check(**pair).to_dict()


def test_numbers_are_read_exactly(service):
    def status(first):
        order = f'{{"id": "", "lines": [{first}, 0.2]}}'
        body = f'{{"x": {{"paid": 0.3, "order": {order}}}, "y": "refund"}}'
        return service.post("/verify", content=body).json()["status"]

    assert float("0.10000000000000000001") == 0.1
    assert (status("0.1"), status("0.10000000000000000001")) == ("kept", "repaired")
    assert status("1e999999999") == "rejected"


@pytest.mark.parametrize(
    ("route", "body", "code", "said"),
    [
        ("verify", b"", 422, "not valid JSON"),
        ("verify", b"\xff", 422, "not UTF-8"),
        ("verify", b"[]", 422, "expected a JSON object"),
        ("verify", b'{"x": {"paid": NaN}}', 422, "NaN is no number"),
        ("verify", b'{"x": {"paid": 1, "paid": 2}}', 422, "`x.paid`: this key is given twice"),
        ("verify", b'{"y": "\\ud800"}', 422, "half of a character"),
        ("verify", b'{"x": "loans.csv"}', 422, "`x` is an object"),
        ("verify", b'{"rules": "other.req"}', 422, "there is no key `rules`"),
        ("verify", b'{"prob": [1]}', 422, "did you mean `probs`"),
        ("verify", b'{"on_reject": "raise"}', 422, "no key"),
        ("verify", b'{"x": {"paid": 1}, "scores": [1, 2]}', 422, "3"),
        ("verify", b'{"y": "deny", "timeout": 0}', 422, "`timeout`"),
        ("check", b'{"y": ' + b"[" * 101 + b"]" * 101 + b"}", 422, "nested more than 100"),
        ("check", b"[" * 10**6, 422, "nested more than 100"),
        ("check", b" " * 4_000_001, 413, "4,000,000 bytes"),
        ("verify_batch", b'{"rows": [{}, 1]}', 422, "row 1: "),
        ("verify_batch", b"{}", 422, "`rows`"),
        ("verify_batch", json.dumps({"rows": [{}] * 1001}).encode(), 413, "1,000"),
        ("other", b"{}", 404, "Not Found"),
        ("healthz", b"{}", 405, "Not Allowed"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_request_gets_a_message(service, route, body, code, said):
    reply = service.post(f"/{route}", content=body)
    assert (reply.status_code, list(reply.json())) == (code, ["message"])
    assert said in reply.json()["message"]
    assert reply.headers["Reqlang-Rules-SHA256"] == service.get("/healthz").json()["sha256"]


def test_a_body_of_no_stated_length_has_the_same_limit(service):
    assert service.post("/check", content=iter([b" " * 10**6] * 5)).status_code == 413


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer open", f"Basic {TOKEN}", TOKEN, b"Bearer \xe9"]
)
def test_whatever_shows_or_uses_the_rules_needs_the_token(service, header):
    routes = {(min(route.methods), route.path) for route in create_app(reqlang.loads(RULES)).routes}
    replies = {p: service.request(m, p, headers={"Authorization": header}) for m, p in routes}
    assert {path for path, reply in replies.items() if reply.status_code != 401} == {
        "/",
        "/healthz",
    }
    assert not any("paid" in reply.text or "rules.req" in reply.text for reply in replies.values())


def test_an_empty_token_opens_nothing(monkeypatch):
    monkeypatch.setenv("REQLANG_TOKEN", "")
    with pytest.raises(reqlang.DataError, match="empty"):
        create_app(reqlang.loads(RULES))


def test_no_request_chooses_a_label(service):
    service.get("/chosen")
    service.post("/verify?chosen=1", json={"x": {"chosen": 1}, "y": "chosen"})
    assert "chosen" not in service.get("/metrics").text


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@pytest.mark.parametrize("route", ["/verify", "/check", "/verify_batch"])
def test_the_service_keeps_to_its_openapi_document(service, route, mode):
    document = schemathesis.openapi.from_dict(service.get("/openapi.json").json())
    document.validate()
    # Not the checks on what is accepted: a bad x is a rejection, and no schema has scores' shapes.
    checks.load_all_checks()
    names = ["status_code", "content_type", "response_headers", "response_schema"]
    wanted = checks.CHECKS.get_by_names(
        ["not_a_server_error", *(f"{n}_conformance" for n in names)]
    )

    @given(document[route]["POST"].as_strategy(generation_mode=mode))
    @settings(
        max_examples=15, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck]
    )
    def conforms(case):
        case.call_and_validate(
            str(service.base_url), headers={"Authorization": f"Bearer {TOKEN}"}, checks=wanted
        )

    conforms()


def test_the_document_has_the_declarations(service):
    schemas = service.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Y"] == reqlang.loads(RULES).json_schema(strict=False)
    assert schemas["X"]["required"] == ["paid"]


def test_shadow_mode_changes_no_answer():
    rules, client = reqlang.loads(RULES), TestClient(create_app(reqlang.loads(RULES), shadow=True))
    for request in requests(60):
        result, reply = (
            rules.verify(**request, on_reject="mark"),
            client.post("/verify", json=request),
        )
        own = request.get("y", request.get("candidates", [result.proposed])[0])
        feasible = bool(rules.check(request["x"], own))
        assert reply.json() == {
            "y": own,
            "status": "shadow",
            "ok": feasible,
            "would": result.to_dict(),
        }


def test_data_set_rules_are_enforced_or_refused():
    rules = reqlang.loads("output ok: bool  dataset rule one: count(r.ok for r in rows) <= 1")
    client = TestClient(create_app(rules))
    reply = client.post("/verify_batch", json={"rows": [{"scores": [0, s]} for s in (1, 3, 2)]})
    assert [result["y"] for result in reply.json()["results"]] == [False, True, False]
    assert rules.stats()["rules"] == {"one": 2}
    assert "--no-dataset-rules" in client.post("/verify", json={"y": True}).json()["message"]


@pytest.mark.parametrize(
    ("declared", "request_"),
    [
        (
            "y: seq of {a, b}",
            {"scores": [[0.1 + 0.2, 0], [0, 1]], "transitions": [[1 / 3, 0], [0, 0]]},
        ),
        ("y: seq[2] of {a, b}", {"factors": [[[0, 1], [[0, 1 / 3], [0, 0]]]]}),
        ("y: ranking[2] of {a, b, c}", {"probs": [1 / 3, 0.5, 1 / 6], "discounts": [1, 1 / 3]}),
        ("y: {1, 2}", {"scores": {"1": 1 / 3, "2": 0.5}}),
        ("y: bool", {"scores": 1 / 3}),
        ("y: set of {a, b}", {"probs": {"a": 2 / 3, "b": 1 / 3}}),
        ("y: real in 0..", {"y": 0.1 + 0.2}),
        ("y: {at: timestamp, n: decimal(2)}", {"y": {"at": "2025-01-01T00:00:00Z", "n": 1 / 3}}),
    ],
)
def test_every_kind_of_output_takes_long_floats(declared, request_):
    rules = reqlang.loads(f"output {declared}")
    reply = TestClient(create_app(rules)).post("/verify", json=request_)
    assert reply.json() == rules.verify(None, **request_).to_dict()


def test_a_number_that_no_double_holds_comes_back_whole():
    client, number = TestClient(create_app(reqlang.loads("output y: real"))), "0." + "12" * 15
    assert Decimal(client.post("/verify", content=f'{{"y": {number}}}').json()["y"]) == Decimal(
        number
    )


def test_the_page_by_keyboard(service, page):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(str(service.base_url))

    def fill(*cells):
        for cell in cells:
            page.keyboard.press("Control+A")
            page.keyboard.type(cell)
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")

    page.wait_for_selector("#token:focus")
    fill(TOKEN)
    page.wait_for_selector("#inputs input:focus")
    before = service.metrics()["reqlang_answers_total", "", "repaired"]
    fill("5", json.dumps({"id": MARKUP, "lines": [5]}), MARKUP, "refund")
    page.wait_for_selector("h2:text-is('Repaired')")
    shown = page.inner_text("#result")
    for part in (
        'action\t"refund"\t"deny"',
        MARKUP,
        "action == refund implies paid <= 0.3",
        "paid\t5",
    ):
        assert part in shown
    assert "<b>note" in page.inner_text("#inputs")
    assert not page.locator("img, b, #result script").count()
    assert service.metrics()["reqlang_answers_total", "", "repaired"] == before

    for paid, status in (("0.001", "Rejected"), ("1000000", "Rejected"), ("5", "Repaired")):
        page.get_by_label("paid").fill(paid)
        page.keyboard.press("Enter")
        page.wait_for_selector(f"h2:text-is('{status}')")
    page.get_by_label("action").select_option("deny")
    page.get_by_role("button", name="Verify").press("Enter")
    page.wait_for_selector("h2:text-is('Kept')")
    page.get_by_label("order").fill("{")
    page.get_by_role("button", name="Verify").press("Enter")
    page.wait_for_selector("article:has(h4:has-text('order')) >> text=this is not valid JSON")
    assert all(url.startswith(str(service.base_url)) for url in fetched)


def test_the_page_runs_under_its_own_policy(service, page):
    strict = page.context.browser.new_page()
    strict.goto(str(service.base_url))
    strict.wait_for_selector("#token:focus")
    assert "default-src 'none'" in service.get("/").headers["Content-Security-Policy"]
