import os
import shutil
from textwrap import dedent

import pytest
from oracles import ROOT

import bayesnet as bn
from bayesnet.cli import main

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def load(tmp_path):
    """Load a spec from its text. Other keywords name files to put beside it, as `runs_csv` does runs.csv."""

    def load(text, **files):
        for name, content in files.items():
            content = content.to_csv(index=False) if hasattr(content, "to_csv") else content
            path = tmp_path / ".".join(name.rsplit("_", 1))
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        (tmp_path / "spec.yaml").write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return bn.load(tmp_path / "spec.yaml")

    return load


@pytest.fixture(params=sorted(each.name for each in (ROOT / "specs").glob("*.yaml")))
def example(request, tmp_path_factory):
    """Each shipped spec, in a copy of its folder, since some write their runs there."""
    ignored = shutil.ignore_patterns("cooling_runs.*")
    return shutil.copytree(ROOT / "specs", tmp_path_factory.mktemp("copy") / "specs", ignore=ignored) / request.param


@pytest.fixture
def fit(load):
    return lambda text, **files: load(text, **files).fit(seed=1)


@pytest.fixture
def faults(load, tmp_path):
    """The lines of the error that a spec raises."""

    def faults(text, **files):
        with pytest.raises(bn.SpecError) as raised:
            load(text, **files)
        return str(raised.value).replace(f"{tmp_path}{os.sep}", "").splitlines()

    return faults


@pytest.fixture
def command(capsys):
    """Run the command line, for its exit code and all that it printed."""
    return lambda *arguments: (main([str(each) for each in arguments]), "".join(capsys.readouterr()))
