"""Sends simulated visitors to the service on this machine, and prints its click rate.

Start that with `neuralbandit serve --arms shoes,bags,hats --reward-window 1`.
"""

import argparse
import heapq
import json
import random
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

FAVOURITES = {"FR": "shoes", "DE": "bags", "JP": "hats"}
FAVOURITE_RATE, OTHER_RATE = 0.4, 0.05
MAX_DELAY = 30  # a click comes up to this many visitors later
N_REPORTS = 10


def post(service: HTTPConnection, path: str, body: dict[str, Any]) -> Any:
    service.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    response = service.getresponse()
    answer = response.read().decode()
    if response.status != 200:
        raise SystemExit(f"{path} failed with status {response.status}: {answer}")
    return json.loads(answer)


def visit(service: HTTPConnection, n_visitors: int, draw: random.Random) -> None:
    clicks: list[tuple[int, str]] = []  # when each is due, and the choice's id
    clicked: list[bool] = []
    for number in range(1, n_visitors + 1):
        country = draw.choice(list(FAVOURITES))
        visitor = {"country": country, "hour": draw.randrange(24), "mobile": draw.random() < 0.6}
        choice = post(service, "/choose", {"context": visitor})
        rate = FAVOURITE_RATE if choice["arm"] == FAVOURITES[country] else OTHER_RATE
        clicked.append(draw.random() < rate)
        if clicked[-1]:
            heapq.heappush(clicks, (number + draw.randrange(MAX_DELAY), choice["id"]))
        while clicks and (clicks[0][0] <= number or number == n_visitors):
            post(service, "/reward", {"id": heapq.heappop(clicks)[1], "value": 1})
        if len(clicked) >= n_visitors / N_REPORTS or number == n_visitors:
            print(f"{number:>7,} visitors: {sum(clicked)} of the last {len(clicked)} clicked")
            clicked.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--visitors", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with closing(HTTPConnection("127.0.0.1", arguments.port, timeout=30)) as service:
        try:
            visit(service, arguments.visitors, random.Random(arguments.seed))
        except ConnectionError as error:
            raise SystemExit(f"no service answers on port {arguments.port}: {error}") from None


if __name__ == "__main__":
    main()
