"""What `_launch` and `_torch_operator` share, so that the second need not import the first."""

import weakref
from collections.abc import Sequence
from typing import Any, Protocol

# The grid, the block, `extra_smem` and `dependent`, as the caller gave them.
LaunchShape = tuple[Any, Any, int, bool]


class SupportsLaunch(Protocol):
    def launch(self, shape: LaunchShape, values: Sequence[Any], stream: Any) -> None: ...


# Each live launcher by its handle. A PyTorch operator can take an integer, but not an object.
launchers: "weakref.WeakValueDictionary[int, SupportsLaunch]" = weakref.WeakValueDictionary()
