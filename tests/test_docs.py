import json
import re
import shlex
import shutil

import pytest
from jsonschema import Draft202012Validator
from oracles import ROOT
from ruamel.yaml import YAML

import bayesnet as bn
from bayesnet.spec.families import FAMILIES
from bayesnet.spec.functions import ALONG, FUNCTIONS
from bayesnet.spec.json_schema import json_schema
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


PAGES = ["README.md", *(f"docs/{each.name}" for each in sorted((ROOT / "docs").glob("*.md")))]


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    for folder in ("specs", "case_studies"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "python") and "tutorial" not in each])
def test_the_python_examples_run(page, in_a_copy, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [each for each in PAGES if "\nbayesnet " in "\n".join(["", *blocks(each, "sh")])])
def test_the_commands_that_are_shown_run(page, in_a_copy, command):
    for line in (line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("bayesnet ")):
        code, text = command(*shlex.split(line)[1:])
        assert code == 0, text


@pytest.mark.parametrize("text", blocks("docs/dynamics.md", "yaml"))
def test_the_specs_over_time_run_cleanly(fit, text):
    fitted = fit(text)
    last = [
        each.name
        for each in fitted.diagram.spec.nodes.values()
        if each.role in ("submodel", "utility") and not each.owner
    ][-1]
    assert not [*fitted.diagram.warnings, *fitted.predict(last).attrs["warnings"]]


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "yaml")])
def test_every_piece_of_a_spec_fits_the_schema(page):
    for text in blocks(page, "yaml"):
        assert not list(
            Draft202012Validator(json_schema()).iter_errors(json.loads(json.dumps(YAML(typ="safe").load(text))))
        )


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, _, anchor in (
        each.partition("#") for each in re.findall(r"\]\(([^)]+)\)", (ROOT / page).read_text("utf-8"))
    ):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
            anchor
        )


def test_the_reference_names_all_of_the_language():
    words = {
        word
        for page in (ROOT / "docs").glob("*.md")
        for word in re.findall(r"`[^`\n]+`", page.read_text(encoding="utf-8"))
    }
    words = set(re.findall(r"\w+", " ".join(words)))
    keys = {key for section in SECTIONS.values() for key in section.schema.model_fields}
    assert {*FAMILIES, *FUNCTIONS, *ALONG, *SECTIONS, *Settings.model_fields, *keys} - words == set()
