import pickle

import numpy as np
import pytest

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, X, problem


class Spy(nb.Policy):
    def __init__(self, answer=None):
        super().__init__(N_FEATURES, N_ARMS, seed=0)
        self.answer, self.asked, self.taught = answer, [], []

    def on_choose(self, request):
        self.asked.append(request.needs_probability)
        request.memo = [len(self.asked)]
        return self.answer or nb.Decision(request.available[-1], 0.5)

    def on_learn(self, request, decision, reward):
        self.taught.append((request.context.tolist(), decision.arm, reward, list(request.memo)))


def test_run_shows_it_only_the_context_and_the_played_arms_reward():
    contexts, labels = problem(50)
    spy = Spy()
    nb.run(spy, nb.Stream.from_labels(contexts, labels, shuffle=False))
    rounds = enumerate(zip(contexts.tolist(), labels, strict=True), 1)
    assert spy.taught == [(x, 3, float(label == 3), [n]) for n, (x, label) in rounds]


@pytest.mark.parametrize("trace", [False, True])
def test_it_is_told_whether_the_probability_is_needed(trace):
    spy = Spy()
    nb.run(spy, nb.Stream.from_labels(*problem(50)), trace=trace)
    assert set(spy.asked) == {trace}


def test_a_late_decision_keeps_its_memo_through_pickling():
    spy = Spy()
    first, _ = spy.choose(X), spy.choose(X)
    spy, first = pickle.loads(pickle.dumps((spy, first)))
    spy.learn(X, first, 1)
    spy.learn(X, nb.Decision(0, 0.1), 0)
    assert [memo for *_, memo in spy.taught] == [[1], []]


def test_a_wrong_answer_is_refused():
    with pytest.raises(TypeError, match="must return a Decision"):
        Spy(answer=2).choose(X)
    with pytest.raises(ValueError, match="available"):
        Spy(answer=nb.Decision(0, 1.0)).choose(X, available=[1, 2])
    with pytest.raises(ValueError, match="9"):
        nb.run(Spy(answer=nb.Decision(9, 1.0)), nb.Stream.from_labels(*problem(50)))


def test_a_missing_hook_is_named():
    spy = Spy()
    with pytest.raises(NotImplementedError, match="on_add_arm"):
        spy.add_arm()
    assert spy.n_arms == N_ARMS


def test_save_refuses_it(tmp_path):
    with pytest.raises(TypeError, match="would run code"):
        Spy().save(tmp_path / "spy.nb")
    assert not list(tmp_path.iterdir())


def test_a_hook_may_ask_the_policy_about_another_context():
    class Curious(Spy):
        def on_scores(self, request):
            return request.context[:N_ARMS]

        def on_choose(self, request):
            self.scores(np.ones(N_FEATURES))
            return nb.Decision(self.scores(request.context).argmin(), 1.0)

    assert Curious().choose(X).arm == 1


def test_a_hook_cannot_add_an_arm_under_the_running_call():
    class Grower(Spy):
        def on_learn(self, request, decision, reward):
            self.add_arm()

        def on_add_arm(self):
            pass

    grower = Grower()
    with pytest.raises(ValueError, match=r"add_arm\(\) cannot be called from within"):
        nb.run(grower, nb.Stream.from_labels(*problem(50)))
    assert grower.add_arm() == N_ARMS
