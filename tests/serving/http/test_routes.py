import json

import pytest

from neuralbandit._serving.http.route import MAX_BODY
from running_service import Service

ARMS = ["shoes", "bags", "hats"]
FRANCE = {"country": "FR"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    flags = ["--arms", "shoes, bags,hats", "--holdout", 0.3, "--reward-range", -1, 50]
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
