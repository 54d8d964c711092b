"""Building ops with a frontend's own MLIR bindings, where kopt's dialect is unregistered."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from kopt._caller import find_caller


def checked_integer(value: Any, what: str, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an integer, got {type(value).__name__}")
    if not least <= operator.index(value) < 2**63:
        raise ValueError(f"{what} must be at least {least} and below 2**63, got {value}")
    return operator.index(value)


def quoted(text: str) -> str:
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


def memref_type(shape: Sequence[int], element: str, suffix: str = "") -> str:
    return f"memref<{''.join(f'{size}x' for size in shape)}{element}{suffix}>"


def caller_location(ir: Any) -> Any:
    """The line of the first caller outside the builders."""
    frame, _ = find_caller()
    if not frame:
        return ir.Location.unknown()
    return ir.Location.file(frame.f_code.co_filename, frame.f_lineno, 1)


def create(
    ir: Any,
    name: str,
    results: Sequence[Any] = (),
    operands: Sequence[Any] = (),
    attributes: Mapping[str, Any] | None = None,
    regions: int = 0,
) -> Any:
    """Builds an op at the caller's line. Each result is an MLIR type or its text."""
    location = caller_location(ir)
    location.context.allow_unregistered_dialects = True
    return ir.Operation.create(
        name,
        results=[ir.Type.parse(str(result)) for result in results],
        operands=list(operands),
        attributes=dict(attributes or {}),
        regions=regions,
        loc=location,
    )


def emit(
    ir: Any,
    name: str,
    result: Any = None,
    operands: Sequence[Any] = (),
    attributes: Mapping[str, Any] | None = None,
) -> Any:
    """Like `create`, but returns the op's result if it has one."""
    op = create(ir, name, [] if result is None else [result], operands, attributes)
    return op if result is None else op.results[0]
