"""Every store, through calls, deploys, kills and outages, beside a plain model of an agent.

The policy is a ridge regression on nothing but a bias, so an arm's score is its rewards' sum over
one more than their count. An update that is lost, doubled or given to the wrong arm shows there.
"""

import functools
import itertools
import json
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import neuralbandit as nb
from agents import Clock, crash, full_disk, has_recovered, select, until
from loopback_proxy import Proxy

POLICY = functools.partial(nb.baselines.LinUCB, alpha=0)
STEP = 1 / 64  # seconds between calls, so that no two have the same time, and sums are exact

places = st.integers(0, 5)
names = st.sampled_from(["a", "b", "ü", 7, "7"])
lists = st.lists(names, min_size=1, max_size=4, unique=True)
visitors = st.sampled_from(["ann", "bo", "cy"])
values = st.sampled_from([0.0, 0.125, 0.5, 1.0])
parts = st.sampled_from([None, None, "click", "order"])
ages = st.sampled_from([None, None, 0, 3, 12])
settings = st.fixed_dictionaries(
    {},
    optional={
        "reward_window": st.sampled_from([10, 30]),
        "default_reward": st.sampled_from([0, 0.25]),
        "sticky": st.sampled_from([0, 5]),
        "sync": st.booleans(),
        "expire_while_down": st.booleans(),
        "checkpoint_every": st.sampled_from([3, 1000]),
    },
)


@dataclass
class Decision:
    id: str
    arm: object
    time: float
    window: float
    default: float
    visitor: str | None
    is_sticky: bool
    is_in_batch: bool
    parts: dict = field(default_factory=dict)  # a final reward is the part None
    may_teach: bool = True
    may_be_dropped: bool = False
    must_be_dropped: bool = False

    @property
    def deadline(self):
        return self.time + self.window

    @property
    def outcome(self):
        return min(sum(self.parts.values()), 1) if self.parts else self.default


class Model:
    """What the manual promises, with no store, no learner and no regard for speed."""

    def __init__(self):
        self.settings, self.decisions = {"default_reward": 0, "sticky": 0}, []
        self.latest_list, self.ever_listed, self.added, self.removed = [], set(), set(), set()

    def open(self, arms, changes):
        self.settings |= changes
        self.latest_list = arms or self.latest_list
        self.ever_listed |= set(self.latest_list)

    def arms(self, own_list):
        return set(own_list or self.latest_list) - self.removed | self.added

    def remove(self, arm):
        self.added.discard(arm)
        self.removed |= {arm} & self.ever_listed
        for decision in self.decisions:
            decision.may_teach &= decision.arm != arm

    def add(self, arm):
        self.added.add(arm)
        self.removed.discard(arm)

    def decide(self, choice_id, arm, now, visitor, on_offer, *, is_in_batch=False):
        sticky = self.settings["sticky"] if visitor else 0
        for old in reversed(self.decisions) if sticky else ():
            is_recent = now - old.time <= sticky and now <= old.deadline
            if old.visitor == visitor and old.is_sticky and is_recent and old.arm in on_offer:
                assert (choice_id, arm) == (old.id, old.arm)
                return
        assert arm in on_offer
        assert choice_id not in {decision.id for decision in self.decisions}
        terms = self.settings["reward_window"] + sticky, self.settings["default_reward"]
        self.decisions.append(
            Decision(choice_id, arm, now, *terms, visitor, sticky > 0, is_in_batch)
        )

    def latest_of(self, visitor, moment):
        theirs = [one for one in self.decisions if one.visitor == visitor and one.time <= moment]
        return theirs[-1] if theirs else None

    def reward(self, decision, part, value, happened, now, has_counted):
        is_new = decision is not None and not {None, part} & set(decision.parts)
        is_due = is_new and decision.time - 1 < happened <= decision.deadline
        # One that is reported after its window counts only if the decision was kept open for it.
        assert has_counted == is_due or (is_due and now > decision.deadline)
        if has_counted:
            decision.parts[part] = value

    def go_down(self, start, end):
        """A kill leaves its own moment in doubt, so only the longest downtime is sure to count."""
        for one in self.decisions if not self.settings.get("expire_while_down") else ():
            unwatched = min(one.deadline, end) - start
            one.may_be_dropped |= not one.is_in_batch
            one.must_be_dropped |= (
                None not in one.parts and not one.is_in_batch and unwatched > one.window / 2 + 1
            )


class Machine(RuleBasedStateMachine):
    def __init__(self, place, outage):
        super().__init__()
        self.place, self.outage, self.is_shared = place, outage, "storage" in place
        self.clock, self.model, self.workers = Clock(1000.0), Model(), []

    def open(self, arms, changes):
        agent = nb.Agent(
            arms, policy=POLICY, n_features=8, clock=self.clock, timeout=60, **changes, **self.place
        )
        self.workers.append((agent, arms))
        self.model.open(arms, changes)

    def settle(self):
        for agent, own_list in self.workers:
            agent.flush()
            assert set(agent.arms) == self.model.arms(own_list)
            assert self.model.settings.items() <= agent.config.items()
            assert agent.stats().decisions == len(self.model.decisions)

    def worker(self, which):
        self.clock.now += STEP
        agent, own_list = self.workers[which % len(self.workers)]
        return agent, self.model.arms(own_list)

    def recent(self, back):
        return self.model.decisions[-1 - back % len(self.model.decisions)]

    @initialize(arms=lists, changes=settings)
    def create(self, arms, changes):
        self.open(arms, {"reward_window": 10} | changes)

    @rule(which=places, people=st.lists(st.none() | visitors, min_size=1, max_size=3))
    def choose(self, which, people):
        for visitor in people:
            agent, arms = self.worker(which)
            if not arms:
                with pytest.raises(ValueError, match="nothing is on offer"):
                    agent.choose({})
                continue
            offer = [sorted(arms, key=repr)[which % len(arms)]] if which > 1 else None
            choice = agent.choose({}, offer, visitor=visitor)
            self.model.decide(choice.id, choice.arm, self.clock.now, visitor, offer or arms)

    @rule(which=places, people=st.lists(visitors, min_size=1, max_size=3, unique=True))
    def choose_many(self, which, people):
        agent, arms = self.worker(which)
        if arms:
            batch = agent.choose_many([{"who": one} for one in people], visitor="who")
            for made in zip(batch.ids, batch.arms, [self.clock.now] * 3, people, strict=False):
                self.model.decide(*made, arms, is_in_batch=True)

    @precondition(lambda self: self.model.decisions)
    @rule(which=places, rewards=st.lists(st.tuples(places, values, parts, ages), max_size=3))
    def reward(self, which, rewards):
        for back, value, part, age in rewards:
            agent, decision = self.worker(which)[0], self.recent(back)
            now = self.clock.now
            time = None if age is None else now - age
            has_counted = agent.reward(decision.id, value, part=part, time=time)
            self.model.reward(decision, part, value, time or now, now, has_counted)

    @rule(
        which=places, visitor=visitors, value=values, part=parts, age=ages, tries=st.integers(1, 2)
    )
    def reward_visitor(self, which, visitor, value, part, age, tries):
        agent, now = self.worker(which)[0], self.clock.now
        time = None if age is None else now - age
        decision = self.model.latest_of(visitor, time or now)
        key = part if part and time is None else (part, time or now)
        for _ in range(tries):
            has_counted = agent.reward_visitor(visitor, value, part=part, time=time)
            self.model.reward(decision, key, value, time or now, now, has_counted)

    @precondition(lambda self: self.model.decisions)
    @rule(which=places, backs=st.lists(places, min_size=1, max_size=4), value=values)
    def reward_many(self, which, backs, value):
        agent, decisions = self.worker(which)[0], [self.recent(back) for back in backs]
        counted = agent.reward_many([value] * len(backs), [one.id for one in decisions])
        for decision, has_counted in zip(decisions, counted, strict=True):
            self.model.reward(decision, None, value, self.clock.now, self.clock.now, has_counted)

    @rule(which=places, arm=names)
    def add_or_remove_arm(self, which, arm):
        agent, arms = self.worker(which)
        (agent.remove_arm if arm in arms else agent.add_arm)(arm)
        (self.model.remove if arm in arms else self.model.add)(arm)
        self.settle()

    @rule(seconds=st.sampled_from([2, 4, 9, 25]), flushes=st.booleans())
    def wait(self, seconds, flushes):
        self.clock.now += seconds
        if flushes:
            self.settle()

    @precondition(lambda self: self.is_shared)
    @rule(arms=st.none() | lists, changes=settings, stop=st.sampled_from([crash, nb.Agent.close]))
    def roll_out(self, arms, changes, stop):
        """Another worker is up throughout, so a worker that closes costs nothing."""
        self.open(arms, changes)
        if len(self.workers) > 2:
            stop(self.workers.pop(0)[0])
            if stop is crash:
                self.model.go_down(self.clock.now, self.clock.now)
        self.settle()

    @precondition(lambda self: self.place)
    @rule(
        arms=st.none() | lists,
        changes=settings,
        stop=st.sampled_from([crash, nb.Agent.close]),
        seconds=st.sampled_from([0, 0, 2, 100]),
    )
    def restart(self, arms, changes, stop, seconds):
        while self.workers:
            stop(self.workers.pop()[0])
        stopped, self.clock.now = self.clock.now, self.clock.now + seconds
        self.open(arms, changes)
        if seconds or stop is crash or self.is_shared:
            self.model.go_down(stopped, self.clock.now)
        self.settle()

    @precondition(lambda self: self.place and self.model.decisions)
    @rule(which=places, seconds=st.sampled_from([0, 100]))
    def lose_the_store(self, which, seconds):
        self.settle()
        (agent, arms), start = self.worker(which), self.clock.now
        with self.outage():
            with pytest.raises(OSError):
                agent.reward(self.recent(0).id, 1)
            if self.is_shared and arms:
                assert agent.choose({}).arm in arms
            self.clock.now += seconds
        for agent, _ in self.workers:
            until(functools.partial(has_recovered, agent))
        self.model.go_down(start, self.clock.now)
        self.settle()

    def teardown(self):
        with ExitStack() as stack:
            for agent, _ in self.workers:
                stack.enter_context(agent)
            if self.workers:
                self.clock.now += 1e6
                self.settle()
                self.audit(*self.workers[0])

    def audit(self, agent, own_list):
        decisions, stats, dropped = self.model.decisions, agent.stats(), set()
        assert stats.rewarded == sum(bool(one.parts) for one in decisions)
        assert (stats.pending, stats.rejected) == (0, 0)
        assert stats.total_reward == sum(one.outcome for one in decisions)
        if self.place:
            rows = select(self.place, "SELECT id, arm, reward, dropped FROM @outcomes")
            read = json.loads if self.place.get("storage", "").startswith("post") else lambda it: it
            stored = sorted((key, repr(read(arm)), reward) for key, arm, reward, _ in rows)
            assert stored == sorted((one.id, repr(one.arm), one.outcome) for one in decisions)
            dropped = {key for key, *_, is_dropped in rows if is_dropped}
        for one in decisions:
            assert one.must_be_dropped <= (one.id in dropped) <= one.may_be_dropped
        kept = [one for one in decisions if one.id not in dropped]
        assert sorted(agent.log().rewards if kept else []) == sorted(one.outcome for one in kept)
        for arm, score in agent.scores({}).items() if self.model.arms(own_list) else ():
            taught = [one.outcome for one in kept if one.arm == arm and one.may_teach]
            assert score == pytest.approx(sum(taught) / (1 + len(taught)), abs=1e-5)


def test_an_agent_does_what_its_model_does(anywhere, tmp_path, request):
    url, runs = anywhere.get("storage", ""), itertools.count()
    with Proxy(url) if url.startswith("postgresql") else nullcontext() as proxy:

        def machine():
            name = f"run{next(runs)}"
            if url:
                place = {"storage": proxy.url if proxy else url, "name": name}
            else:
                place = {"path": tmp_path / name} if anywhere else {}
            return Machine(place, proxy.cut if proxy else full_disk)

        run_state_machine_as_test(
            machine,
            settings=hypothesis.settings(
                max_examples=(4 if url else 25) * request.config.getoption("model_runs"),
                stateful_step_count=30,
                phases=[hypothesis.Phase.generate],  # a race cannot be shrunk
            ),
        )
