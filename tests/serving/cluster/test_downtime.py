"""Downtime is a span in which rewards could have been refused, and nothing else."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import neuralbandit as nb
from agents import ARMS, crash, full_disk, has_recovered, is_learning, select, until
from loopback_proxy import Proxy
from neuralbandit._serving import inline

DAY = 86_400


def test_a_crash_after_a_quiet_night_drops_nothing(stored, clock, monkeypatch):
    monkeypatch.setattr(inline, "_TICK_SECONDS", 0.1)
    agent = nb.Agent(ARMS, reward_window=DAY, clock=clock, **stored)
    for _ in range(20):
        agent.choose({})
    agent.flush()
    clock.now = 0.6 * DAY
    noted = f"SELECT max(time) FROM @{'events' if 'path' in stored else 'lease'}"
    until(lambda: select(stored, noted) == [(clock.now,)])
    crash(agent)
    clock.now += 1
    with nb.Agent(clock=clock, **stored) as agent:
        clock.now = 2 * DAY
        assert (agent.stats().dropped, agent.stats().learnt) == (0, 20)


PAUSED = """
import os, signal, sys, neuralbandit as nb
from neuralbandit._serving import pulse
pulse.PAUSE_SECONDS = 0.5
clock = lambda: 1000.0 * os.path.exists(sys.argv[3])
agent = nb.Agent(["a"], clock=clock, **{sys.argv[1]: sys.argv[2]})
choices = [agent.choose({}) for _ in range(10)]
agent.flush()
os.kill(os.getpid(), signal.SIGSTOP)
counted = sum(agent.reward(choice.id, 1) for choice in choices)
stats = agent.stats()
print(counted, stats.dropped, stats.learnt)
"""


def test_a_paused_process_was_down(stored, tmp_path):
    [(argument, place)], later = stored.items(), tmp_path / "later"
    command = [sys.executable, "-c", PAUSED, argument, place, later]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        os.waitpid(child.pid, os.WUNTRACED)
        later.touch()
        time.sleep(0.6)
        child.send_signal(signal.SIGCONT)
        assert child.stdout.read() == "0 10 0\n"


@pytest.mark.parametrize("was_learning", [False, True])
def test_an_idle_worker_that_loses_its_link_costs_the_others_nothing(
    postgres_url, clock, was_learning
):
    with Proxy(postgres_url) as proxy, ExitStack() as stack:
        workers = {}
        for url in [postgres_url, proxy.url][:: -1 if was_learning else 1]:
            workers[url] = stack.enter_context(nb.Agent(ARMS, storage=url, clock=clock))
            workers[url].flush()
        healthy, idle = workers[postgres_url], workers[proxy.url]
        assert is_learning(idle) == was_learning
        with proxy.cut():
            until(lambda: idle._health() == "degraded")
            for clock.now in range(0, 400, 20):
                healthy.choose({})
            healthy.flush()
        until(lambda: has_recovered(idle))
        clock.now = 2000
        stats = idle.stats()
    assert (stats.learnt, stats.dropped) == (20, 0)


@pytest.mark.parametrize("skew", [-360, 360])
def test_a_learner_hands_over_to_a_worker_whose_clock_differs(start, clock, skew):
    first = start(clock=clock)
    choices = [first.choose({}) for _ in range(10)]
    first.flush()
    second = start(clock=lambda: clock.now + skew, timeout=60)
    first.close()
    second.flush()
    clock.now = 590
    assert second.reward(choices[0].id, 1)
    clock.now = 610
    stats = second.stats()
    assert (stats.learnt, stats.dropped) == (10, 0)


def test_a_full_disk_is_downtime_only_until_there_is_room_again(path, clock, monkeypatch):
    monkeypatch.setattr(inline, "_TICK_SECONDS", 0.1)
    with nb.Agent(ARMS, reward_window=DAY, clock=clock, path=path) as agent:
        choice = agent.choose({})
        with full_disk():
            with pytest.raises(OSError):
                agent.reward(choice.id, 1)
            assert agent._health() == "degraded"
        until(lambda: agent._health() == "ok")
        clock.now = 2 * DAY
        assert (agent.stats().dropped, agent.stats().learnt) == (0, 1)
