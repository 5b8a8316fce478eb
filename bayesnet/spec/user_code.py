"""Run a user's Python file, as it was when its spec was loaded."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from bayesnet.errors import BayesnetError
from bayesnet.simulation.program import fingerprint

_helpers: set[str] = set()  # the modules that the last file brought in from beside it


def run_file(path: Path, digests: Mapping[Path, str], node: str) -> ModuleType:
    for each, digest in digests.items():
        if not each.is_file() or fingerprint(each.read_bytes()) != digest:
            raise BayesnetError(
                f"{node}: {each} has changed or gone since this spec was loaded; put it back, or fit again"
            )
    while _helpers:  # another folder may have files of the same names, and these may have been edited
        sys.modules.pop(_helpers.pop(), None)
    importlib.invalidate_caches()
    module, before = ModuleType(f"bayesnet_user_{digests[path][:12]}"), set(sys.modules)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))  # so that it can import the files beside it
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise BayesnetError(f"{node}: running {path.name} raised {error!r}") from error
    finally:
        sys.path.remove(str(path.parent))
        beside = {each.relative_to(path.parent).parts[0].removesuffix(".py") for each in digests}
        _helpers.update(name for name in sys.modules.keys() - before if name.partition(".")[0] in beside)
    return module
