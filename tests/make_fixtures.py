"""Stores one of everything in the current formats, for later releases to open.

    python tests/make_fixtures.py tests/fixtures/format_3

Run it once for a release that changes a format, into a new folder. tests/project/test_formats.py
opens every such folder, and expects of it the answers that its own release gave.
"""

import json
import lzma
import multiprocessing
import os
import pickle
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import neuralbandit as nb

ARMS = {"shoes": {"price": 40, "tags": ["warm"]}, "bags": {"price": 15}, 7: None}
BEST = {"FR": "shoes", "DE": "bags"}
END = 400  # the clock, when the agent is killed
X = [1.0, 0.0, 0.5]


def place_of(kind, path):
    return {"path": path} if kind == "journal" else {"storage": f"sqlite:///{path}"}


def answers_of(agent):
    """Of a stored agent, at the time `END`."""
    agent.flush()
    stats, log = agent.stats(), agent.log()
    counts = "decisions", "rewarded", "expired", "total_reward", "repeated", "held_out", "dropped"
    settings = "reward_window", "holdout", "seed", "n_features"
    return {
        "counts": {name: getattr(stats, name) for name in counts},
        "settings": {name: agent.config[name] for name in settings},
        "spent": {name: budget.spent for name, budget in stats.budgets.items()},
        "arms": agent.arms,
        "logged": [list(row) for row in zip(log.actions, log.rewards, strict=True)],
        "offered": list(map(list, log.candidates[-1].items())),
        "scores": {key: list(agent.scores({"country": key}).values()) for key in BEST},
        "held_out": [one for one in range(30) if agent.choose({}, visitor=one).held_out],
    }


def _serve(agent, now, until):
    draw = random.Random(until)
    while now[0] < until:
        now[0] += 1
        country = draw.choice(list(BEST))
        context = {"country": country, "age": draw.randrange(80), "mail": f"u{now[0]}@"}
        for choice in agent.rank(context, 1 + (now[0] % 10 == 0), visitor=f"u{now[0]}"):
            if draw.random() < (0.8 if choice.arm == BEST[country] else 0.1):
                agent.reward(choice.id, 5, part=draw.choice([None, "click"]))


def _begin(place):
    now = [0]
    settings = {"reward_window": 30, "reward_range": (0, 50), "holdout": 0.1, "n_features": 32}
    if "storage" in place:  # the default policy is large, and the journal has it
        settings["policy"] = nb.baselines.LinUCB
    agent = nb.Agent(ARMS, seed=0, clock=lambda: now[0], sticky=5, **settings, **place)
    agent.set_budget("coupons", {7: 1}, total=1000, every=86_400)
    agent.add_arm("hats")
    _serve(agent, now, 50)
    agent.remove_arm("hats")
    agent.describe_arm("bags", {"price": 16})
    agent.choose({"taste": [0.1] * 40}, candidates={"x": {"price": 1}, "y": None})
    _serve(agent, now, END - 20)
    agent.erase("u5")  # which leaves a checkpoint among open windows
    agent.choose_many([{"country": "FR"}] * 3)
    _serve(agent, now, END)
    agent.flush()
    time.sleep(1)  # for a heartbeat with the last time, so that no downtime follows
    os._exit(0)


def _go_on(place, pending):
    """On a shared store the dead learner still holds its lease, so these calls stay unread."""
    agent = nb.Agent(clock=lambda: END, **place)
    choice = agent.choose({"country": "FR"}, visitor="last")
    agent.reward(choice.id, 2, part="click")
    pending.write_text(choice.id)
    os._exit(0)


def _store_agent(kind, folder, scratch):
    live, copy, pending = (scratch / f"{kind}.{end}" for end in ("db", "copy", "id"))
    for work, *more in (_begin,), (_go_on, pending):
        child = multiprocessing.Process(target=work, args=(place_of(kind, live), *more))
        child.start()
        child.join()
        assert child.exitcode == 0
    with closing(sqlite3.connect(live)) as connection:
        unread = "SELECT 1 FROM nb_default_messages"
        assert kind == "journal" or connection.execute(unread).fetchone()
        connection.execute("VACUUM INTO ?", (str(copy),))
    _keep(folder / f"{kind}.db.xz", copy.read_bytes())
    with nb.Agent(clock=lambda: END, **place_of(kind, copy)) as agent:
        return answers_of(agent) | {"pending": pending.read_text()}


def _store_policy(folder, scratch):
    policy, draw = nb.AdaptiveBandit(3, 2, seed=0), random.Random(0)
    for _ in range(200):
        context = [draw.randrange(2), draw.random(), 0.5]
        decision = policy.choose(context)
        policy.learn(context, decision, 30.0 * (decision.arm == context[0]))
    _keep(folder / "decision.pickle.xz", pickle.dumps(policy.choose(X)))
    policy.save(scratch / "policy.nb")
    _keep(folder / "policy.nb.xz", (scratch / "policy.nb").read_bytes())
    return policy.scores(X).tolist()


def _store_adapters(folder):
    from neuralbandit.integrations import coba, river

    names, policy = list(BEST.values()), nb.baselines.LinUCB
    puller, learner = (kind(policy, n_features=16, seed=0) for kind in (river.Policy, coba.Learner))
    for country in list(BEST) * 100:
        context = {"country": country}
        arm = puller.pull(names, context)
        puller.update(arm, context, float(arm == BEST[country]))
        arm, probability, extra = learner.predict(context, names)
        learner.learn(context, arm, float(arm == BEST[country]), probability, **extra)
    for name, adapter in ("river", puller), ("coba", learner):
        _keep(folder / f"{name}.pickle.xz", pickle.dumps(adapter))


def _keep(path, contents):
    path.write_bytes(lzma.compress(contents))


def main(folder):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        answers = {kind: _store_agent(kind, folder, Path(scratch)) for kind in ("journal", "store")}
        answers["policy"] = _store_policy(folder, Path(scratch))
    _store_adapters(folder)
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
