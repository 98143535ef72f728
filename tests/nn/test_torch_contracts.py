"""What PyTorch's own tools expect of a module."""

import pytest
import torch
from torch import nn
from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict
from torch.optim.swa_utils import AveragedModel

import torchfuzzy as fz
from tests.examples import assert_same, shake, tipper, uniform

X = uniform(30, 2)


def pruned():
    model = shake(tipper())
    model.active = [True, True, False]
    return model


def test_a_distributed_checkpoint_round_trips():
    source, target = nn.Sequential(pruned()), nn.Sequential(tipper())
    set_model_state_dict(target, get_model_state_dict(source))
    assert_same(target(X), source(X))
    assert len(target[0].rules) == 2


@pytest.mark.parametrize("make", [tipper, lambda **options: fz.MamdaniLayer(2, 1, 5, **options)])
def test_a_model_built_on_meta_takes_the_state_that_is_assigned(make):
    source = pruned().double()
    target = make(device="meta")
    target.load_state_dict(source.state_dict(), assign=True)
    assert (target.device.type, target.dtype) == ("cpu", torch.float64)
    assert target.predict(X.numpy()).equals(source.predict(X.numpy()))
    torch.testing.assert_close(target.compact()(X), source(X), equal_nan=True)


def test_averaged_buffers_carry_the_pruning():
    model = tipper()
    averaged = AveragedModel(model, use_buffers=True)
    averaged.update_parameters(model)
    model.active = [True, True, False]
    averaged.update_parameters(model)
    assert averaged.module.active.tolist() == [True, True, False]
    assert_same(averaged(X), model(X))


def test_copying_into_the_state_carries_the_pruning():
    source, target = pruned(), tipper()
    for key, value in target.state_dict().items():
        value.copy_(source.state_dict()[key])
    assert_same(target(X), source(X))
    assert target.rules == source.rules


def test_a_pre_hook_may_rename_keys():
    def rename(module, state, *_):
        for key in list(state):
            state[key.removeprefix("old_")] = state.pop(key)

    source, target = pruned().compact(), tipper()
    target.register_load_state_dict_pre_hook(rename)
    target.load_state_dict({f"old_{key}": value for key, value in source.state_dict().items()})
    assert_same(target(X), source(X))
