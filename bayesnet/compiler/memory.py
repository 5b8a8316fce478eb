"""Keep the values that were slow to draw, since the next question usually needs the same ones."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping
from hashlib import blake2b
from threading import Lock

import numpy as np

from bayesnet.arrays import Named
from bayesnet.spec.nodes import Node

_MOST_BYTES = 400_000_000


def lineages(order: Iterable[Node], given: Mapping[str, Named], renewed: Mapping[str, Hashable]) -> dict[str, bytes]:
    """For each node, a digest of all that is set above it. `renewed` marks the nodes that have other noise."""
    digests = {
        name: blake2b(repr((value.dims, np.shape(value.data))).encode() + np.asarray(value.data).tobytes()).digest()
        for name, value in given.items()
    }
    for node in order:
        if node.name not in digests:
            own = repr((node.name, node.definition, renewed.get(node.name))).encode()
            digests[node.name] = blake2b(own + b"".join(digests[name] for name in node.inputs)).digest()
    return digests


class Memory:
    """Forgets what was used longest ago."""

    def __init__(self) -> None:
        self._values: OrderedDict[Hashable, Named] = OrderedDict()
        self._bytes, self._lock = 0, Lock()

    def __reduce__(self) -> tuple:
        """What it holds need not travel to a cluster."""
        return Memory, ()

    def recall(self, key: Hashable, compute: Callable[[], Named]) -> Named:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = compute()
        with self._lock:
            self._bytes += value.data.nbytes * (key not in self._values)
            self._values[key] = value
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._values.popitem(last=False)[1].data.nbytes
        return value
