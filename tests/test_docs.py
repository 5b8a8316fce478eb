import re

from oracles import ROOT
from ruamel.yaml import YAML

import bayesnet as bn
from bayesnet.spec.families import FAMILIES
from bayesnet.spec.functions import ALONG, FUNCTIONS
from bayesnet.spec.schema import Settings
from bayesnet.spec.sections import SECTIONS


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_specs_that_are_shown_are_the_ones_that_are_shipped():
    assert blocks("README.md", "yaml") == [(ROOT / "specs/first.yaml").read_text(encoding="utf-8")]
    shown = bn.Diagram.from_dict(YAML(typ="safe").load(blocks("docs/tutorial.md", "yaml")[0]), ROOT / "specs")
    assert repr(shown).splitlines()[1:] == repr(bn.load(ROOT / "specs/emulator.yaml")).splitlines()[1:]


def test_the_tutorial_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("\n".join(blocks("docs/tutorial.md", "python")), {})
    printed = capsys.readouterr().out
    assert re.search(r"stiffness +\S+ +sag \(\d+%\)", printed), "it says that stiffness is confounded"
    assert "the best size of trial is" in printed


def test_the_reference_names_all_of_the_language():
    words = {
        word
        for page in (ROOT / "docs").glob("*.md")
        for word in re.findall(r"`[^`\n]+`", page.read_text(encoding="utf-8"))
    }
    words = set(re.findall(r"\w+", " ".join(words)))
    keys = {key for section in SECTIONS.values() for key in section.schema.model_fields}
    assert {*FAMILIES, *FUNCTIONS, *ALONG, *SECTIONS, *Settings.model_fields, *keys} - words == set()
