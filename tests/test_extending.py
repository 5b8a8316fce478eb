"""A section, a loss or a sampler is one new piece and one line, as docs/architecture.md says."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import assert_moments, posterior

import bayesnet as bn
from bayesnet import losses
from bayesnet.inference import routing
from bayesnet.inference.chains import Chains
from bayesnet.spec import schema
from bayesnet.spec.nodes import Computed, Role
from bayesnet.spec.parser import combine
from bayesnet.spec.sections import SECTIONS, Section
from bayesnet.weights import normalised

SEEN = {"parameters": {"a": "Normal(0, 1)"}, "observations": {"o": {"of": "a", "noise": 1, "data": [2]}}}


def test_a_new_section_is_checked_calibrated_decided_on_reported_and_saved(monkeypatch, tmp_path):
    class Blend(schema.Described):
        of: schema.Text
        toward: schema.Text

    def build(draft, entry, role):
        halfway = combine("(a + b) / 2", a=entry["of"].formula(), b=entry["toward"].formula())
        draft.add(Computed, entry, role, expression=halfway)

    monkeypatch.setitem(SECTIONS, "blends", Section(Role.SUBMODEL, Blend, build))
    spec = SEEN | {
        "blends": {"b": {"of": "a", "toward": 3}},
        "decisions": {"d": [1, 2]},
        "losses": {"miss": "(d - b)**2"},
    }
    folder = bn.Diagram.from_dict(spec).fit(seed=1).write(tmp_path)
    choice = bn.open_fit(folder).decide()
    assert (choice.best, choice.expected) == ({"d": 2}, pytest.approx(1 / 8, abs=4 * choice.se))
    with pytest.raises(bn.SpecError, match="toward"):
        bn.Diagram.from_dict(SEEN | {"blends": {"b": {"of": "a", "towards": 3}}})


def test_a_new_loss_serves_for_estimates(monkeypatch):
    def lopsided(xp, a, y, times):
        return xp.where(a < y, times * (y - a), a - y)

    monkeypatch.setitem(losses.LOSSES, "lopsided", lopsided)
    found = bn.Diagram.from_dict({"parameters": {"a": "Uniform(0, 1)"}}).fit(seed=1).estimate("a", "lopsided", times=3)
    assert float(found.action) == pytest.approx(0.75, abs=0.002)


def test_a_new_sampler_is_routed_to(monkeypatch):
    def sample(density, request, rng):
        noise = rng.standard_normal((200_000, density.dimension))
        return Chains("weighing", density.values(rng.choice(noise, request.size, p=normalised(density(noise)))))

    monkeypatch.setitem(sys.modules, "bayesnet.inference.by_weights", SimpleNamespace(sample=sample))
    monkeypatch.setitem(routing.ROUTES, "weights", ("by_weights",))
    fit = bn.Diagram.from_dict(SEEN).fit(seed=1, sampler="weights")
    assert fit.notes == ["o: fitted by weighing."]
    assert_moments(posterior(fit, "a"), 1, np.sqrt(0.5))
