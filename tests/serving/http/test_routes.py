import json
import re
import time

import pytest

from neuralbandit._serving.http.bodies import MAX_CANDIDATES
from neuralbandit._serving.http.route import MAX_BODY
from running_service import Service, until

ARMS = ["shoes", "bags", "hats"]
FRANCE = {"country": "FR"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    flags = ["--arms", "shoes, bags,hats", "--holdout", 0.3, "--reward-range", -1, 50]
    flags += ["--root-path", "/ads/v1/"]
    with Service(tmp_path_factory.mktemp("service"), *flags) as running:
        yield running
        assert "Traceback" not in running.log


def decisions(service):
    return service.ask("GET", "/stats")[1]["decisions"]


def test_a_choice_is_rewarded_once(service):
    before = service.ask("GET", "/stats")[1]
    choice = service.post("/choose", context={"user": FRANCE, "taste": [0.5, 1], "age": None})
    assert choice["arm"] in ARMS and 0 < choice["probability"] <= 1
    assert service.post("/reward", id=choice["id"], value=7) == {"counted": True}
    assert service.post("/reward", id=choice["id"], value=7) == {"counted": False}
    after = service.ask("GET", "/stats")[1]
    assert [after[key] - before[key] for key in ("decisions", "repeated")] == [1, 1]
    assert after["total_reward"] - before["total_reward"] == 7


def test_each_part_counts_once(service):
    id = service.post("/choose", context=FRANCE)["id"]
    parts = ["click", "purchase", "click"]
    counted = [service.post("/reward", id=id, value=1, part=part)["counted"] for part in parts]
    assert counted == [True, True, False]


def test_an_order_is_credited_to_its_visitor_once(service):
    service.post("/choose", context=FRANCE, visitor="ann")
    order = {"value": 30, "part": "order-1", "time": time.time()}
    counted = [service.post("/reward", visitor=name, **order) for name in ("ann", "ann", "bob")]
    assert [receipt["counted"] for receipt in counted] == [True, False, False]


def test_an_explanation_records_nothing(service):
    before = decisions(service)
    why = service.post("/explain", context={"user": FRANCE}, available=ARMS)
    assert set(why["arms"]) == set(ARMS) and [key for key, _ in why["reasons"]] == ["user.country"]
    assert sum(arm["probability"] for arm in why["arms"].values()) == pytest.approx(1)
    assert decisions(service) == before


def test_a_budget_is_kept_shown_and_lifted(service):
    limit = {"costs": {"dear": 2}, "total": 4, "every": 10**9}
    assert service.ask("PUT", "/budgets/coupons", limit)[0] == 204
    service.post("/choose", context={}, candidates={"dear": None})
    until(lambda: service.ask("GET", "/stats")[1]["budgets"]["coupons"]["spent"] == 2)
    assert 'budget_spent{budget="coupons"} 2.0' in service.ask("GET", "/metrics")[1]
    assert "coupons" in service.ask("GET", "/report")[1]
    assert [service.ask("DELETE", "/budgets/coupons")[0] for _ in range(2)] == [204, 404]


def test_the_offer_is_respected(service):
    assert service.post("/choose", context={}, available=["bags"])["arm"] == "bags"
    assert service.post("/choose", context={}, candidates={"x7": {"price": 4}})["arm"] == "x7"
    assert service.post("/choose", context={}, candidates=[{"price": 4}])["arm"] == 0


def test_a_ranking_fills_its_slots(service):
    choices = service.post("/rank", context=FRANCE, k=5)["choices"]
    assert sorted(choice["arm"] for choice in choices) == sorted(ARMS)
    assert [choice["position"] for choice in choices] == [0, 1, 2]


def test_a_held_out_visitor_always_gets_the_baseline(service):
    def visit(visitor):
        choice = service.post("/choose", context={}, visitor=visitor, baseline="hats")
        page = service.post("/rank", context={}, k=2, visitor=visitor, baseline=ARMS[:2])["choices"]
        assert choice["held_out"] == page[0]["held_out"]
        return choice["held_out"] and (choice["arm"], *(slot["arm"] for slot in page))

    assert {visit(f"u{number}") for number in range(60)} == {False, ("hats", "shoes", "bags")}


def test_putting_an_arm_twice_is_harmless(service):
    path, name = "/arms/sale%2F%C3%A9t%C3%A9", "sale/été"
    assert service.ask("PUT", path)[0] == 204
    service.post("/choose", context={}, available=[name])
    assert service.ask("PUT", path, {"features": {"topic": "sport"}})[0] == 204
    assert service.ask("PUT", path)[0] == 204
    assert name in service.ask("GET", "/stats")[1]["arms"]
    assert [service.ask("DELETE", path)[0] for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("request_line", "body", "named"),
    [
        ("POST /choose", {}, "context: Field required"),
        ("POST /choose", {"context": {}, "availible": []}, "availible"),
        ("POST /choose", {"context": {}, "available": ["socks"]}, "'socks'"),
        ("POST /choose", {"context": {}, "available": ARMS, "candidates": [{}]}, "candidates"),
        ("POST /choose", b'{"context": {"age": 1e999}}', "age"),
        ("POST /choose", {"context": {"age": 10**400}}, "age"),
        ("POST /choose", b"{'context': {}}", "line 1 column 2"),
        ("POST /choose", b'{"context": {"city": "\xe9"}}', "Invalid JSON"),
        ("POST /choose", b'{"context": {"city": "\\ud800"}}', "Invalid JSON"),
        ("POST /choose", b'{"context":' * 100_000, "recursion limit"),
        ("POST /choose", b'{"context":' * 150 + b"1" + b"}" * 150, "nested"),
        ("POST /choose", {"context": {}, "candidates": [{}] * (MAX_CANDIDATES + 1)}, "10000"),
        ("POST /explain", {"context": {}, "available": ["socks"]}, "'socks'"),
        ("POST /reward", {"value": 1}, "either an id"),
        ("POST /reward", {"id": "x", "visitor": "u", "value": 1}, "either an id"),
        ("POST /reward", {"visitor": "u", "value": 1, "time": 1e12}, "future"),
        ("PUT /budgets/b", {"costs": {"hats": -1}, "mean": 1}, "cost"),
        ("PUT /budgets/b", {"costs": {"hats": 1}, "total": 5}, "every"),
        ("POST /rank", {"context": {}, "k": 0}, "k: "),
        ("POST /rank", {"context": {}, "k": "2"}, "k: "),
        ("POST /reward", {"id": "made up", "value": 1}, "made up"),
        ("POST /reward", {"id": "x" * 10**5, "value": 51}, "50|xxx"),
        ("PUT /arms/", None, "name the arm"),
        ("PUT /arms/socks", {"topic": "sport"}, "topic"),
        ("GET /report?since=Monday", None, "since"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_and_changes_nothing(service, request_line, body, named):
    before = decisions(service)
    status, problem = service.ask(*request_line.split(), body)
    assert status == 400 and any(word in problem["detail"] for word in named.split("|"))
    assert len(problem["detail"]) <= 500 and decisions(service) == before


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_huge_body_is_refused(service, is_chunked):
    body = b" " * MAX_BODY + b'{"context": {}}'
    with service.connect() as connection:
        connection.request("POST", "/choose", iter([body]) if is_chunked else body)
        response = connection.getresponse()
        assert response.status == 413 and "4,194,304" in json.load(response)["detail"]


def test_a_web_page_cannot_post_a_form(service):
    headers = {"Origin": "https://example.com", "Content-Type": "text/plain"}
    assert service.ask("POST", "/choose", {"context": {}}, headers)[0] == 415


@pytest.mark.parametrize("host", ["example.com:80", "localhost.example.com", "127.0.0.1.example"])
def test_another_sites_name_for_this_machine_is_refused(service, host):
    before, headers = decisions(service), {"Host": host, "Content-Type": "application/json"}
    for line in "POST /choose", "GET /report", "DELETE /arms/hats":
        assert service.ask(*line.split(), {"context": {}}, headers)[0] == 403
    assert decisions(service) == before and service.ask("GET", "/health", None, headers)[0] == 200
    assert service.ask("GET", "/stats", None, {"Host": "[::1]:8000"})[0] == 200


@pytest.mark.parametrize("path", ["/choose/", "/ads/v1/choose", "/ads/v1/choose/"])
def test_a_proxy_may_pass_its_prefix_on_and_nothing_redirects(service, path):
    assert service.post(path, context={}, available=["bags"])["arm"] == "bags"
    assert service.ask("POST", f"{path}//") == (404, {"detail": "Not Found"})


def test_the_report_is_a_page(service):
    status, page = service.ask("GET", "/report?since=0")
    assert status == 200 and service.headers["Content-Type"].startswith("text/html")
    assert "Late or lost rewards" in page


def test_the_description_matches_the_answers(service):
    description = service.ask("GET", "/openapi.json")[1]
    schemas = description["components"]["schemas"]
    assert set(schemas["Choice"]["required"]) == set(service.post("/choose", context={}))
    assert set(schemas["Stats"]["properties"]) == set(service.ask("GET", "/stats")[1])
    assert "requestBody" in description["paths"]["/rank"]["post"]
    assert description["servers"] == [{"url": "/ads/v1"}]
    assert set(re.findall(r"#/components/schemas/(\w+)", json.dumps(description))) == set(schemas)
