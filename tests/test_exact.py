"""Discrete diagrams: against published answers, and against pyAgrum."""

import numpy as np
import pyagrum as gum
import pytest
from oracles import ROOT

import bayesnet as bn


def pigs(months):
    """Lauritzen and Nilsson (2001)."""
    health = {"states": ["well", "ill"]}
    sequel = {"well": {"no": [0.8, 0.2], "yes": [0.9, 0.1]}, "ill": {"no": [0.1, 0.9], "yes": [0.5, 0.5]}}
    chances, decisions = {"h0": {**health, "probs": [0.9, 0.1]}}, {}
    for i in range(months):
        chances[f"t{i}"] = {"states": ["clear", "positive"], "by": f"h{i}", "probs": [[0.9, 0.1], [0.2, 0.8]]}
        decisions[f"d{i}"] = {"options": ["no", "yes"], "observes": [f"t{i}"]}
        chances[f"h{i + 1}"] = {**health, "by": [f"h{i}", f"d{i}"], "probs": sequel}
    treatments = " + ".join(f"(d{i} == 'yes')" for i in range(months))
    profit = f"(1000 if h{months} == 'well' else 300) - 100 * ({treatments})"
    return bn.Diagram.from_dict({"chances": chances, "decisions": decisions, "utilities": {"profit": profit}})


@pytest.mark.parametrize(
    ("months", "memory", "best"), [(3, "full", 729.225), (3, "limited", 726.8121), (9, "limited", 655.6961)]
)
def test_pig_breeding(months, memory, best):
    choice = pigs(months).fit(seed=1).decide(memory=memory)
    assert (choice.exact, choice.se, choice.warnings) == (True, 0, [])
    assert choice.expected == pytest.approx(best, abs=5e-5)


def test_a_policy_a_table_and_information():
    fit = bn.load(ROOT / "specs/discrete.yaml").fit(seed=1)
    choice = fit.decide()
    assert choice.best == {"inspect": "yes"}
    assert list(choice.table["expected"]) == pytest.approx([15, 3 + 0.125 * 20 + 0.02 * 150])
    assert choice.policy.table.to_numpy().tolist() == [
        ["finding = clear", "repair = no", pytest.approx(0.875), 1],
        ["finding = flaw", "repair = yes", pytest.approx(0.125), 1],
    ]
    assert list(choice.table["chance_best"]) == pytest.approx([0.9, 0.1])  # inspecting pays if the weld is cracked
    assert choice.cvar(0.9).loc["yes", "cvar"] == pytest.approx(0.2 * 153 + 0.8 * 23)
    assert fit.value_of_information("weld").value == pytest.approx(8.5 - 2)
    with pytest.raises(bn.BayesnetError, match="cannot occur"):
        choice.policy("repair", inspect="no", finding="flaw")


def test_data_constraints_and_rare_states_stay_exact(fit):
    choice = fit("""
        parameters:
          ill: Bernoulli(1e-6)
        chances:
          cases: Binomial(5, 0.1 + 0.8 * ill)
        observations:
          test: {likelihood: Bernoulli(0.01 + 0.98 * ill), data: [1]}
        decisions:
          beds: [0, 1, 2, 3]
        constraints:
          enough: {formula: cases <= beds, probability: 0.99}
        losses:
          cost: beds + 1e4 * ill
        """).decide()
    assert (choice.exact, choice.best) == (True, {"beds": 2})
    assert choice.expected == pytest.approx(2 + 1e4 * 0.99e-6 / (0.99e-6 + 0.01 * (1 - 1e-6)), rel=1e-9)


def random_diagram(seed):
    """Each decision sees all that earlier ones saw and chose."""
    rng, diagram, nodes, known = np.random.default_rng(seed), gum.InfluenceDiagram(), [], []
    gum.initRandom(seed + 1)
    for index, kind in enumerate(rng.permutation(list("cccccddd"))):
        name, some = f"{kind}{index}", [each for each in nodes if rng.random() < 0.4]
        (diagram.addChanceNode if kind == "c" else diagram.addDecisionNode)(name, int(rng.integers(2, 4)))
        for parent in some if kind == "c" else (known := list(dict.fromkeys([*known, *some]))):
            diagram.addArc(parent, name)
        if kind == "c":
            diagram.cpt(name).randomCPT()
        nodes.append(name)
        known += [name] * (kind == "d")
    for name in ("u1", "u2"):
        diagram.addUtilityNode(name)
        for parent in rng.choice(nodes, 3, replace=False):
            diagram.addArc(str(parent), name)
        diagram.utility(name).fillWith(rng.integers(-50, 100, diagram.utility(name).domainSize()).tolist())
    return diagram


def best_by_pyagrum(diagram):
    inference = gum.ShaferShenoyLIMIDInference(diagram)
    inference.makeInference()
    return inference.MEU()["mean"]


def best_by_rollback(diagram):
    """Sum and maximise over the whole joint table, in the reverse of the order in which things become known."""
    names = {node: diagram.variable(node).name() for node in diagram.nodes()}
    utilities = [diagram.utility(name) for name in ("u1", "u2")]
    table = utilities[0].sumOut(["u1"]) + utilities[1].sumOut(["u2"])
    order = []
    for node, name in names.items():
        if name[0] == "c":
            table = table * diagram.cpt(name)
        elif name[0] == "d":
            order += [*(names[each] for each in diagram.parents(node) if names[each] not in order), name]
    order += [name for name in table.names if name not in order]
    values, axes = table.toarray(), list(reversed(table.names))
    for name in (each for each in reversed(order) if each in axes):
        values = (np.max if name[0] == "d" else np.sum)(values, axis=axes.index(name), keepdims=True)
    return values.item()


def test_random_diagrams_through_bifxml_and_back(tmp_path):
    agreed = 0
    for theirs in map(random_diagram, range(25)):
        theirs.saveBIFXML(str(tmp_path / "theirs.bifxml"))
        ours = bn.load(tmp_path / "theirs.bifxml")
        expected = ours.fit(seed=1).decide().expected
        assert expected == pytest.approx(best_by_rollback(theirs), abs=1e-3)  # the file holds six digits
        written = ours.to_bifxml(tmp_path / "ours.bifxml")
        assert bn.load(written).fit(seed=1).decide().expected == pytest.approx(expected)
        # pyAgrum 3.3.1 falls short of the rollback on a few of these, and never exceeds it.
        peer = best_by_pyagrum(theirs)
        assert max(peer, best_by_pyagrum(gum.loadID(str(written)))) < expected + 1e-3
        agreed += peer > expected - 1e-3
    assert agreed >= 20


XDSL = """<?xml version="1.0"?><smile><nodes>
<cpt id="Sky"><state id="dry"/><state id="wet"/><probabilities>0.7 0.3</probabilities></cpt>
<deterministic id="Ground"><state id="firm"/><state id="mud"/><parents>Sky</parents>
  <resultingstates>firm mud</resultingstates></deterministic>
<decision id="Boots"><state id="off"/><state id="on"/></decision>
<utility id="Comfort"><parents>Ground Boots</parents><utilities>10 6 0 8</utilities></utility>
<utility id="Time"><parents>Boots</parents><utilities>0 -1</utilities></utility>
<mau id="All"><parents>Comfort Time</parents><weights>2 1</weights></mau>
</nodes></smile>"""


def test_xdsl(tmp_path):
    (tmp_path / "walk.xdsl").write_text(XDSL)
    assert list(bn.load(tmp_path / "walk.xdsl").fit(seed=1).decide().table["expected"]) == pytest.approx([14, 12.2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10 6 0 8", "10 6 0", "needs 4 numbers"),
        ("</nodes>", "", "not valid XML"),
        ("cpt", "noisymax", "plain table"),
        ("0.3", "0.5", "add up to 1"),
    ],
)
def test_faults_in_foreign_files(tmp_path, old, new, message):
    (tmp_path / "walk.xdsl").write_text(XDSL.replace(old, new))
    with pytest.raises(bn.SpecError, match=message):
        bn.load(tmp_path / "walk.xdsl")
