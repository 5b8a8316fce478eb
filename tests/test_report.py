"""The page that reaches a decision maker, in text and in a browser."""

import html
import json
import re
import shutil
import subprocess

import pytest
from oracles import ROOT

import bayesnet as bn
from bayesnet.report.advice import likelihood

RICH = """
name: Costs < benefits & <b>more</b>
constants: {x: 2, price: {value: 3, sweep: [1, 3, 9]}}
parameters: {slope: {distribution: "Normal(1, 1)", unit: <i>kg</i> at $5_a$}}
discrepancies: {real: {of: slope * x, sd: 1, over: x, lengthscale: 2}}
chances: {demand: "Normal(real, 0.5)"}
observations: {past: {of: real, noise: 0.3, data: {x: [0, 1, 2, 3], y: [2.5, 2.9, 3.6, 4.7]}, column: y, given: {x: x}}}
decisions: {plan: ["<script>", $big$]}
utilities: {gain: 'price * min(demand, 4 if plan == "$big$" else 3) - 4 * (plan == "$big$") / 3'}
assumptions: [{text: Demand <is> steady, data: low, resources: low, technical: low, effect: high}]
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "spec.yaml").write_text(RICH, encoding="utf-8")
    fit = bn.load(folder / "spec.yaml").fit(seed=1)
    fit.write(folder)
    return fit, (folder / "report.html").read_text("utf-8"), json.loads((folder / "results.json").read_text("utf-8"))


def test_the_sections_come_in_order(written):
    starts = [each.split()[0] for each in re.findall(r"<h2[^>]*>(.*?)</h2>", written[1])]
    assert starts == ["Recommendation", "The", "What", "Where", "Assumptions", "Checks", "To"]


def test_the_advice_has_its_margin_its_chance_and_its_caveats(written):
    fit, page, results = written
    (advice,), choice = results["advice"], fit.decide()
    assert advice["action"] == f"Choose plan = {choice.best['plan']}."
    assert "is worse by" in advice["reasons"][1]
    assert likelihood(choice.chance_best.max()) in advice["reasons"][2]
    assert "gives way to" in advice["caveats"][0]
    assert all(html.escape(each, quote=False) in page for each in advice["caveats"])
    assert "very likely, 90 to 99%" in page


def test_text_stays_text(written):
    assert not re.search(r"<(b|i|script|is)>", written[1])
    assert "&lt;i&gt;kg&lt;/i&gt; at $5_a$" in written[1]


def test_the_checklist_and_the_learned_discrepancy(written):
    results = written[2]
    quantified = {each["row"]["source"] for each in results["sources"] if each["quantified"] == "yes"}
    assert quantified == {"Parametric", "Stochastic", "Structural", "Measurement"}
    at_zero = results["discrepancies"]["real"][0]
    assert at_zero["5%"] < 2.5 / 1.09 < at_zero["95%"] < 3


def test_every_figure_and_table_is_there_for_python(written):
    fit, page, _ = written
    assert len(fit.findings.figures) == page.count("<img") > 5
    assert {"The nodes", "Sources of uncertainty"} <= fit.findings.tables.keys()


def test_every_key_of_the_results_is_documented(written):
    words = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "report.md").read_text("utf-8")))
    assert written[2].keys() <= words


@pytest.mark.parametrize(
    ("chance", "words"), [(0.995, "virtually certain"), (0.5, "about as likely as not"), (0.05, "very unlikely")]
)
def test_probabilities_come_as_numbers_and_then_in_words(chance, words):
    assert re.fullmatch(rf">?\d+% \({words}\)", likelihood(chance))


def test_dynamics_and_ranges_bring_their_own_sections(load, tmp_path):
    findings = (
        load("""
        parameters: {rate: {range: [0, 1]}, start: {range: [1, 2]}}
        decisions: {brake: [0, 0.5]}
        dynamics:
          m:
            time: {start: 0, stop: 2, step: 0.1}
            method: rk4
            stocks: {x: {initial: start, rate: (rate - brake) * x}}
        losses: {cost: final(m.x) + 4 * brake}
    """)
        .fit(seed=1)
        .findings
    )
    assert set(findings.exploration) == {"envelope of m.x", "robustness under cost", "the worst cases of cost"}
    assert "rate" in findings.exploration["the worst cases of cost"].limits
    assert any("m.x" in title for title in findings.figures)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_nothing_overflows_a_phone_and_every_picture_loads(written, tmp_path):
    """The page forbids scripts, so a frame around it does the measuring."""
    measure = """const d = this.contentDocument, pictures = [...d.images];
        document.title = [d.documentElement.scrollWidth <= 360, pictures.length, pictures.every(p => p.naturalWidth)]"""
    frame = f'<iframe width="360" height="800" srcdoc="{html.escape(written[1])}" onload="{measure}"></iframe>'
    (tmp_path / "frame.html").write_text(f'<meta charset="utf-8">{frame}', encoding="utf-8")
    flags = (
        "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --dump-dom"
    )
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "frame.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert f"<title>true,{written[1].count('<img')},true</title>" in page
