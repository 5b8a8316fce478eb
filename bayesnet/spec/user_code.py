"""Run a user's Python file, as it was when its spec was loaded."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from bayesnet.errors import BayesnetError
from bayesnet.simulation.program import fingerprint

_loaded: dict[str, dict[Path, str]] = {}  # for each module or package beside a user's file, its files' hashes


def _forget_namesakes(folder: Path, digests: Mapping[Path, str]) -> None:
    """Another folder may have had helpers of the same names, and these ones may have been edited."""
    wanted: dict[str, dict[Path, str]] = {}
    for each, digest in digests.items():
        wanted.setdefault(each.relative_to(folder).parts[0].removesuffix(".py"), {})[each] = digest
    for top, files in wanted.items():
        is_from_here = Path(getattr(sys.modules.get(top), "__file__", None) or "") in files and top != "bayesnet"
        if _loaded.get(top) != files and (top in _loaded or top not in sys.modules or is_from_here):
            for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                del sys.modules[name]
            _loaded[top] = files
    importlib.invalidate_caches()


def run_file(path: Path, digests: Mapping[Path, str], node: str) -> ModuleType:
    for each, digest in digests.items():
        if not each.is_file() or fingerprint(each.read_bytes()) != digest:
            raise BayesnetError(
                f"{node}: {each} has changed or gone since this spec was loaded; put it back, or fit again"
            )
    _forget_namesakes(path.parent, {each: digest for each, digest in digests.items() if each != path})
    module = ModuleType(f"bayesnet_user_{digests[path][:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))  # so that it can import the files beside it
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise BayesnetError(f"{node}: running {path.name} raised {error!r}") from error
    finally:
        sys.path.remove(str(path.parent))
    return module
