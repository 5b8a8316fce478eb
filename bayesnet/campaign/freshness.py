"""Tell whether the files that emulators were made from have changed since."""

from hashlib import sha256
from pathlib import Path

from bayesnet.errors import BayesnetError
from bayesnet.spec.graph import Spec


def simulators(spec: Spec) -> list[dict[str, str]]:
    return [each.program.digests() for each in spec.sources if each.program]


def tables(spec: Spec, *, given: bool) -> dict[Path, str]:
    """The hash of each table of runs that is there: the user's own, or those that the simulators fill."""
    paths = [each.path for each in spec.sources if each.path and given != bool(each.program)]
    return {path: sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def require_as_read(spec: Spec, read: dict[Path, str]) -> None:
    """A user's own table is checked and held as part of the spec, so only reading the spec takes in a change."""
    if changed := [path for path, digest in tables(spec, given=True).items() if read.get(path) != digest]:
        raise BayesnetError(f"{changed[0]} has changed since the spec was read; load the spec again to use its runs")
