"""A clock that tests set, and simulated traffic for agents."""

import random
import sqlite3
from contextlib import closing

ARMS = ["shoes", "bags", "hats"]
BEST = {"FR": "shoes", "DE": "bags", "JP": "hats"}


class Clock:
    def __init__(self, now=0.0):
        self.now = now

    def __call__(self):
        return self.now


def serve(agent, rounds, seed=0):
    """Rewards each choice at once, and returns the choices."""
    countries, choices = random.Random(seed).choices(list(BEST), k=rounds), []
    for country in countries:
        choices.append(agent.choose({"country": country}))
        agent.reward(choices[-1].id, choices[-1].arm == BEST[country])
    return choices


class Traffic:
    """A second a step: new features, restricted and changing arms, late and repeated clicks."""

    def __init__(self):
        self.clock, self.random = Clock(), random.Random(0)
        self.due, self.seen = {}, []

    def run(self, agent, steps):
        for _ in range(steps):
            self.clock.now += 1
            step, draw = int(self.clock.now), self.random
            if step % 70 == 0:
                agent.add_arm(step)
            elif step % 70 == 35 and step > 70:
                agent.remove_arm(step - 35)
            country = draw.choice(list(BEST))
            context = {"country": country, "page": f"p{draw.randrange(step)}", "new": step % 2}
            choice = agent.choose(context, ARMS[:2] if step % 5 == 0 else None)
            self.seen.append((choice.arm, choice.probability))
            if draw.random() < (0.8 if choice.arm == BEST[country] else 0.2):
                for _ in range(draw.choice([1, 1, 1, 2])):
                    self.due.setdefault(step + draw.randrange(25), []).append(choice.id)
            self.seen += [agent.reward(clicked, 1) for clicked in self.due.pop(step, [])]


def query(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def crash(agent):
    """Stops an agent as a kill would: with no last checkpoint."""
    agent._session.is_torn = True
    agent.close()
