"""Optima among steps and choices, against the enumeration of a known function."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

import lofty
from lofty.data.runs import Dataset
from lofty.space.space import Space


def bowl(bounds, centre, coupling, constraints=()):
    def predict(x):
        return np.einsum("ni,ij,nj->n", x - centre, coupling, x - centre)[:, None]

    return SimpleNamespace(
        data=Dataset(Space.from_bounds(bounds, constraints), ("y",), ("high",), ()),
        predict=predict,
        interval=lambda x, level: (predict(x), predict(x)),
        gradient=lambda x: 2 * ((x - centre) @ coupling)[:, None],
    )


BOUNDS = {
    "foil": {"choices": ["A", "B", "C"]},
    "blades": {"values": [2, 3, 4, 7]},
    "flap": {"bounds": (0, 3), "step": 0.1},
    "t": (-9, 9),
}


@pytest.mark.parametrize("seed", [0, 1, 2, 21])
def test_the_best_settable_design_is_found(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(4, 4))
    centre, coupling = rng.uniform([0, 2, 0, -1], [2, 7, 3, 1]), root @ root.T + 0.1 * np.eye(4)
    model = bowl(BOUNDS, centre, coupling)
    stops = np.array(list(product(range(3), [2, 3, 4, 7], np.arange(31) / 10)))
    every = np.c_[stops, np.clip(centre[3] - (stops - centre[:3]) @ coupling[3, :3] / coupling[3, 3], -9, 9)]
    foil, blades, flap, t = every[model.predict(every).argmin()]
    best = lofty.optimize(model, minimize="y")
    assert best.inputs == {
        "foil": "ABC"[int(foil)],
        "blades": blades,
        "flap": flap,
        "t": pytest.approx(t, abs=1e-3),
    }
    assert best.points.foil[0] == best.inputs["foil"] and f"foil    {best.inputs['foil']}\n" in str(best)


def test_stepped_fractions_keep_their_sum():
    bounds = {name: {"bounds": (0, 1), "step": 0.05} for name in "abcde"}
    centre = np.array([0.121, 0.13, 0.224, 0.31, 0.22])
    best = lofty.optimize(bowl(bounds, centre, np.eye(5), ["a + b + c + d + e == 1"]), minimize="y")
    assert list(best.inputs.values()) == [0.1, 0.15, 0.25, 0.3, 0.2]


def test_a_choice_is_held_by_its_name():
    best = lofty.optimize(bowl(BOUNDS, np.zeros(4), np.eye(4)), minimize="y", fix={"foil": "c", "t": 1})
    assert best.inputs == {"foil": "C", "blades": 2, "flap": 0, "t": 1}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"fix": {"foil": "D"}}, "no choice 'D'"),
        ({"fix": {"blades": 2.84}}, "nearest value that it can take is 3"),
        ({"subject_to": "foil >= 1"}, "is a choice"),
    ],
)
def test_what_cannot_be_set_is_refused(more, message):
    with pytest.raises(lofty.DataError, match=message):
        lofty.optimize(bowl(BOUNDS, np.zeros(4), np.eye(4)), minimize="y", **more)
