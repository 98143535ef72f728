"""Saving and loading JSON."""

import json
import re

import pytest
import torch

import torchfuzzy as fz
from tests.examples import assert_same, shake, tipper
from tests.systems import SYSTEMS


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("name", list(SYSTEMS)[::4])
def test_round_trip_is_exact(name, trained, tmp_path):
    model, x = SYSTEMS[name].build(), torch.tensor(SYSTEMS[name].sample(50, margin=0.1), dtype=torch.float32)
    if trained:
        shake(model, 0.002)
    fz.save(model, tmp_path / "a.json")
    loaded = fz.load(tmp_path / "a.json")
    assert loaded.system == model.system
    assert_same(loaded(x), model(x))


def test_dtype_weights_and_mask_are_kept(tmp_path):
    model = shake(tipper(train_weights=True, defuzzifier="center_average").double())
    model.active = [True, True, False]
    fz.save(model, tmp_path / "a.json")
    loaded = fz.load(tmp_path / "a.json")
    assert (loaded.dtype, loaded.system) == (torch.float64, model.system)
    assert [rule.weight == 1 for rule in loaded.rules] == [False, False]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: re.sub(r'"version": \d+', '"version": 99', text), "version 99.*Upgrade"),
        (lambda text: text[:200], "damaged"),
        (lambda text: "[1, 2]", "not a torchfuzzy model"),
        (lambda text: text.replace('"Triangle"', '"Triangel"'), "Did you mean 'Triangle'"),
        (lambda text: text.replace("[0.0, 5.0, 10.0]", "[0.0, 5.0]"), "needs 3 parameters"),
        (lambda text: text.replace("is mid", "is mad"), "no term 'mad'"),
        (lambda text: text.replace('"clamp"', '"clump"'), "inputs.0.cl"),
    ],
)
def test_damaged_files_are_refused_by_name(damage, message, tmp_path):
    path = tmp_path / "tipper.json"
    fz.save(tipper(), path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(fz.FuzzyError, match=f"tipper.json.*{message}"):
        fz.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor(encoding, tmp_path):
    path = tmp_path / "tipper.json"
    fz.save(tipper(), path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), encoding, newline="\r\n")
    assert fz.load(path).system == tipper().system


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / "a.json"
    path.write_text("earlier")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fz.save(tipper(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
