"""numba's `njit`, with a disk cache that notices edits in other modules.

numba stamps a cached kernel with its own file alone, yet compiles in the constants and kernels that
it imports. Importing this adds the digest of all that a kernel reaches to the stamp, for users'
kernels too.
"""

from types import FunctionType
from typing import Any

from numba import njit
from numba.core import caching

from ecgflow.keys import code_digest, has_source

__all__ = ["njit"]


def _with_code_digest(locator: Any) -> Any:
    class Locator(locator):
        def __init__(self, function: FunctionType, file: str) -> None:
            super().__init__(function, file)
            self._module, self._name = function.__module__, function.__qualname__.partition(".")[0]

        def get_source_stamp(self) -> Any:
            stamp = super().get_source_stamp()
            if not has_source(self._module):
                return stamp
            return stamp, code_digest(f"{self._module}.{self._name}")

    return Locator


_ON_DISK: Any = (
    caching.UserProvidedCacheLocator,
    caching.InTreeCacheLocator,
    caching.UserWideCacheLocator,
)
caching.CacheImpl._locator_classes[:0] = [_with_code_digest(one) for one in _ON_DISK]
