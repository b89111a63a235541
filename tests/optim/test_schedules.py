import json

import pytest

import nn
import optim

CASES = [
    (lambda o: optim.StepLR(o, 2, 0.5), [1, 1, 0.5, 0.5, 0.25, 0.25]),
    (lambda o: optim.ExponentialLR(o, 0.5), [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32]),
    (lambda o: optim.CosineAnnealingLR(o, 3, 0.2), [1, 0.8, 0.4, 0.2, 0.2, 0.2]),
    (lambda o: optim.WarmupLR(o, 4), [0.25, 0.5, 0.75, 1, 1, 1]),
    (lambda o: optim.WarmupLR(o, 2, optim.CosineAnnealingLR(o, 3)), [0.5, 1, 0.75, 0.25, 0, 0]),
]


def sgd():
    return optim.SGD([nn.Parameter(0.0)], lr=1)


@pytest.mark.parametrize(("make", "rates"), CASES)
def test_rates(run, make, rates):
    schedule = make(sgd())
    step = run(lambda: schedule.step())
    for rate in rates:
        assert schedule.optimizer.lr == pytest.approx(rate)
        step()


@pytest.mark.parametrize(("make", "rates"), CASES)
def test_a_saved_schedule_carries_on(make, rates):
    first, second = make(sgd()), make(sgd())
    first.step()
    first.step()
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    second.step()
    assert second.optimizer.lr == pytest.approx(rates[3])


def test_a_rate_set_by_hand_is_respected():
    schedule = optim.ExponentialLR(sgd(), 0.5)
    schedule.optimizer.lr = 8
    schedule.step()
    assert schedule.optimizer.lr == 4


def test_bad_settings_and_states_are_refused():
    with pytest.raises(ValueError, match="step_size"):
        optim.StepLR(sgd(), 0)
    with pytest.raises(ValueError, match="same optimizer"):
        optim.WarmupLR(sgd(), 2, optim.StepLR(sgd(), 1))
    with pytest.raises(ValueError, match="ExponentialLR"):
        optim.StepLR(sgd(), 1).load_state_dict(optim.ExponentialLR(sgd(), 1).state_dict())


def test_making_two_schedules_again_repeats_their_rates():
    optimizer = sgd()

    def cell():
        warmup, cosine = optim.WarmupLR(optimizer, 3), optim.CosineAnnealingLR(optimizer, 9)
        return [warmup.step() or cosine.step() or optimizer.lr for _ in range(5)]

    assert cell() == cell() == cell()


@pytest.mark.parametrize(("make", "rates"), CASES)
def test_a_schedule_after_one_that_ended_at_zero_starts_from_the_users_rate(make, rates):
    finished, loaded = optim.CosineAnnealingLR(sgd(), 1), optim.CosineAnnealingLR(sgd(), 1)
    finished.step()
    loaded.load_state_dict(finished.state_dict())
    assert make(finished.optimizer).optimizer.lr == make(loaded.optimizer).optimizer.lr == rates[0]
