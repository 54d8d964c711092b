"""Building a whole kernel through a frontend's own MLIR bindings.

kopt verifies these ops when it compiles the module, and reports an error at the Python line that
built the op.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from kopt._builders import SmemAllocator
from kopt._host import caller_location, checked_integer, create, emit, memref_type, quoted

_AUTO, _NO_COUNT = 0, -1


def _optional(operand: Any) -> list[Any]:
    """An optional operand, as a list."""
    return [] if operand is None else [operand]


@dataclass(frozen=True)
class Tile:
    """Describes a member of a ring's stage, or the box of a tensor map."""

    element: Any
    """The element type, as an MLIR type or its name."""
    shape: Sequence[int]
    """The size of each dimension."""
    swizzle: int | None = None
    """The swizzle in bytes: 32, 64, 128 or None."""
    in_tmem: bool = False
    """Whether the tile is in tensor memory instead of shared memory."""

    @property
    def memref(self) -> str:
        """The text of the tile's memref type."""
        return memref_type(self.shape, str(self.element), ", 6" if self.in_tmem else ", 3")

    @property
    def tensor_map(self) -> str:
        """The text of the type of a kernel argument that moves boxes of this shape."""
        box = "".join(f"{size}x" for size in self.shape)
        swizzle = f", swizzle = {self.swizzle}" if self.swizzle else ""
        return f"!kopt.tensor_map<{box}{self.element}{swizzle}>"


@dataclass(frozen=True)
class Role:
    """A group of warps with its own code, for `Builder.roles`. Set `warpgroups` or `warps`."""

    name: str
    """The role's name in the report."""
    warpgroups: int = 0
    """The size of the role in warpgroups."""
    warps: int = 0
    """The size of the role in warps."""
    registers: int | Literal["auto"] | None = None
    """The registers per thread. With `"auto"` kopt chooses, and with None they do not change."""


class Ring:
    """Stages of tiles that producers fill and consumers read in turn, from `Builder.ring`.

    Each method builds the `kopt.ring` op of the same name, which every thread of the role must run.
    """

    def __init__(self, ir: Any, value: Any, tiles: Sequence[Tile]) -> None:
        self._ir, self._value, self._types = ir, value, [tile.memref for tile in tiles]

    def _step(self, name: str, results: Sequence[str] = ()) -> list[Any]:
        return list(create(self._ir, f"kopt.ring.{name}", results, [self._value]).results)

    def acquire(self) -> list[Any]:
        """Waits until the next stage is free, and returns a memref for each of its tiles."""
        return self._step("acquire", self._types)

    def commit(self) -> None:
        """Passes the acquired stage to the consumers once its copies and MMAs have ended."""
        self._step("commit")

    def wait(self) -> list[Any]:
        """Waits until the next stage is full, and returns a memref for each of its tiles."""
        return self._step("wait", self._types)

    def release(self) -> None:
        """Frees the oldest stage that the role holds. First wait for any wgmma that reads it."""
        self._step("release")

    def begin_turn(self) -> None:
        """Waits until it is this warpgroup's turn to take stages."""
        self._step("begin_turn")

    def end_turn(self) -> None:
        """Lets the next warpgroup take the stages that follow."""
        self._step("end_turn")

    def dealloc(self) -> None:
        """States that the ring is drained, so that the `pack` layout can reuse its tiles."""
        self._step("dealloc")


class Builder(SmemAllocator):
    """Builds a kernel from kopt's ops, at the current insertion point of your MLIR bindings.

    `ir` is the `ir` module of those bindings. An index, a coordinate or an `accumulate` flag may be
    an MLIR value or a Python constant, and a type may be an MLIR type or its text. kopt verifies
    the ops when it compiles the module, and reports an error at the Python line that built the op.
    The op reference has each op's full rules.
    """

    def _attributes(self, **given: bool | int | str | None) -> dict[str, Any]:
        ir = self._ir
        return {
            key: ir.UnitAttr.get()
            if value is True
            else ir.StringAttr.get(value)
            if isinstance(value, str)
            else ir.IntegerAttr.get(ir.IntegerType.get_signless(64), checked_integer(value, key, 0))
            for key, value in given.items()
            if value is not None and value is not False
        }

    def _numbers(self, values: Sequence[Any], kind: str = "index") -> list[Any]:
        def constant(number: int) -> Any:
            value = self._ir.IntegerAttr.get(self._ir.Type.parse(kind), number)
            return emit(self._ir, "arith.constant", kind, attributes={"value": value})

        return [constant(value) if isinstance(value, int) else value for value in values]

    def kernel(
        self,
        name: str,
        arguments: Sequence[Any],
        *,
        block: Sequence[int] | None = None,
        cluster: Sequence[int] | None = None,
        constants: Sequence[int] = (),
    ) -> tuple[Any, Any, list[Any]]:
        """Returns a module with one empty kernel, its body's insertion point, and its arguments.

        `arguments` has the type of each argument. `block` and `cluster` have up to three sizes, and
        a kernel with roles needs no `block`. `constants` has the positions of the arrays to mark
        `kopt.constant`, which says that no kernel writes them while this one may be running. Raises
        `ValueError` if such a position is out of range.
        """
        location = caller_location(self._ir)
        location.context.allow_unregistered_dialects = True
        extents = ", ".join(
            f"{key} = array<i32: {', '.join(map(str, (*extent, 1, 1)[:3]))}>"
            for key, extent in {"known_block_size": block, "nvvm.cluster_dim": cluster}.items()
            if extent
        )
        if not set(constants) <= set(range(len(arguments))):
            raise ValueError(f"constants must be positions of arguments, got {list(constants)}")
        signature = ", ".join(
            f"%{index}: {kind}" + " {kopt.constant}" * (index in constants)
            for index, kind in enumerate(arguments)
        )
        # The custom syntax of these two ops is more stable across MLIR versions than their generic
        # form.
        module = self._ir.Module.parse(
            f"gpu.module @kernels {{ gpu.func @{quoted(name)}({signature}) kernel "
            f"attributes {{{extents}}} {{ gpu.return {location} }} {location} }}"
        )
        body = module.body.operations[0].regions[0].blocks[0].operations[0].regions[0].blocks[0]
        return module, self._ir.InsertionPoint.at_block_begin(body), list(body.arguments)

    def index(self, kind: str, dimension: int = 0) -> Any:
        """Returns an index or a size of the launch, as an `i32`.

        `kind` is `"thread"`, `"block"` or `"cluster"` for an index, `"blocks"` or `"clusters"` for
        the grid's size, or `"rank"` for the block's rank in its cluster. `dimension` is 0, 1 or 2
        for x, y or z.
        """
        return emit(
            self._ir, "kopt.index", "i32", [], self._attributes(kind=kind, dimension=dimension)
        )

    def grid_release(self) -> None:
        """Lets a dependent launch that follows start before this grid has ended."""
        emit(self._ir, "kopt.grid.release")

    def grid_wait(self) -> None:
        """Waits until the previous grid has ended and its writes are visible."""
        emit(self._ir, "kopt.grid.wait")

    def require(self, condition: Any, message: str) -> None:
        """States that the `i1` `condition` holds in every real launch. Errors quote `message`."""
        emit(self._ir, "kopt.require", None, [condition], self._attributes(message=message))

    def print(self, label: str, *values: Any) -> None:
        """Prints the label and values in a run on the CPU. It runs no instruction on the GPU."""
        emit(self._ir, "kopt.print", None, list(values), self._attributes(label=label))

    def roles(self, *roles: Role) -> list[tuple[Any, Any]]:
        """Divides the block's warps among the roles, in order, with `kopt.warp_specialize`.

        Returns a pair for each role: the insertion point of its body, and the `index` of the
        warpgroup or warp within the role.
        """
        ir = self._ir
        counts = [
            _NO_COUNT
            if role.registers is None
            else _AUTO
            if role.registers == "auto"
            else checked_integer(role.registers, "a register count", 1)
            for role in roles
        ]
        attributes = {
            "warpgroups": ir.DenseI32ArrayAttr.get([role.warpgroups for role in roles]),
            "registers": ir.DenseI32ArrayAttr.get(counts),
            "names": ir.ArrayAttr.get([ir.StringAttr.get(role.name) for role in roles]),
        }
        if any(role.warps for role in roles):
            attributes["warps"] = ir.DenseI32ArrayAttr.get([role.warps for role in roles])
        op = create(ir, "kopt.warp_specialize", attributes=attributes, regions=len(roles))
        blocks = [region.blocks.append(ir.IndexType.get()) for region in op.regions]
        return [(ir.InsertionPoint(block), block.arguments[0]) for block in blocks]

    def ring(
        self,
        stages: int,
        tiles: Mapping[str, Tile],
        *,
        name: str | None = None,
        per_warpgroup: bool = False,
        pair: bool = False,
    ) -> Ring:
        """Allocates a `Ring` of `stages` stages, each with one of each of the named `tiles`.

        `name` labels the ring in the report. With `per_warpgroup`, a ring whose tiles go to
        `tma_store` has separate stages for each warpgroup. `pair` is as for `tmem_alloc`, and
        applies to the tiles in tensor memory.
        """
        members = ", ".join(
            f"{quoted(member)}: {tile.memref}"
            + (f" swizzle {tile.swizzle}" if tile.swizzle else "")
            for member, tile in tiles.items()
        )
        kind = f"!kopt.ring<{checked_integer(stages, 'the number of stages', 1)} x ({members})>"
        attributes = self._attributes(name=name, per_warpgroup=per_warpgroup, pair=pair)
        return Ring(
            self._ir, emit(self._ir, "kopt.ring.alloc", kind, [], attributes), list(tiles.values())
        )

    def tma_load(
        self,
        tensor_map: Any,
        coordinates: Sequence[Any],
        tile: Any,
        multicast: str | None = None,
        *,
        row: Any = None,
        cache: str | None = None,
    ) -> None:
        """Copies a box of an array into a tile of an acquired stage.

        - `coordinates` locate the box's first element, in the array's order of dimensions.
        - `multicast` is `"cluster"`, `"x"` or `"y"`, and names the blocks that share the load.
        - With `row`, the box fills the tile from that row on.
        - `cache` is the L2 policy: `"evict_first"`, `"evict_last"` or `"evict_normal"`.
        """
        operands = [tensor_map, *self._numbers([*coordinates, *_optional(row)], "i32"), tile]
        attributes = self._attributes(multicast=multicast, cache=cache, has_row=row is not None)
        emit(self._ir, "kopt.tma.load", None, operands, attributes)

    def tma_store(
        self,
        tile: Any,
        tensor_map: Any,
        coordinates: Sequence[Any],
        *,
        row: Any = None,
        reduce: str | None = None,
        cache: str | None = None,
    ) -> None:
        """Copies a tile that the role has written to a box of an array.

        `coordinates`, `row` and `cache` are as for `tma_load`. `reduce` combines each element
        atomically with the array's, and is `"add"`, `"min"`, `"max"`, `"and"`, `"or"` or `"xor"`.
        """
        operands = [tile, tensor_map, *self._numbers([*coordinates, *_optional(row)], "i32")]
        attributes = self._attributes(reduce=reduce, cache=cache, has_row=row is not None)
        emit(self._ir, "kopt.tma.store", None, operands, attributes)

    def tma_prefetch(self, tensor_map: Any) -> None:
        """Fetches a tensor map ahead of its first copy."""
        emit(self._ir, "kopt.tma.prefetch", None, [tensor_map])

    def cluster_reduce(
        self, kind: str, value: Any, along: str = "cluster", result: Any = None
    ) -> Any:
        """Combines each thread's `value` with that of the same thread in other blocks.

        `kind` is `"add"`, `"min"` or `"max"`. `along` is `"cluster"`, `"x"` or `"y"`, and names the
        blocks. Returns the combined value. If `result` is a type with a smaller last dimension,
        each block gets only its own share, of that type.
        """
        attributes = self._attributes(kind=kind, along=along)
        return emit(
            self._ir,
            "kopt.cluster.reduce",
            value.type if result is None else result,
            [value],
            attributes,
        )

    def address(self, view: Any, indices: Sequence[Any]) -> Any:
        """Returns the `!llvm.ptr<3>` of an element in shared memory, honouring the swizzle."""
        return emit(self._ir, "kopt.smem.address", "!llvm.ptr<3>", [view, *self._numbers(indices)])

    def load(self, result: Any, view: Any, indices: Sequence[Any]) -> Any:
        """Loads an element or vector of type `result` from shared memory, honouring the swizzle."""
        return emit(self._ir, "kopt.smem.load", result, [view, *self._numbers(indices)])

    def store(self, value: Any, view: Any, indices: Sequence[Any]) -> None:
        """Stores an element or a vector in shared memory, honouring the swizzle."""
        emit(self._ir, "kopt.smem.store", None, [value, view, *self._numbers(indices)])

    def descriptor(self, view: Any, indices: Sequence[Any]) -> Any:
        """Returns the `i64` MMA descriptor of the matrix at `indices` in a swizzled tile."""
        return emit(self._ir, "kopt.smem.descriptor", "i64", [view, *self._numbers(indices)])

    def wgmma(
        self,
        element: Any,
        a: Any,
        b: Any,
        accumulator: Any,
        *,
        depth: int,
        accumulate: Any = None,
        transpose_a: bool = False,
        transpose_b: bool = False,
    ) -> Any:
        """Issues a warpgroup's matrix multiply, and returns the new accumulator.

        - `element` is the type of the operands' elements, such as `"bf16"`.
        - `a` is a `descriptor` or a vector in registers, and `b` is a `descriptor`.
        - `depth` is the size of the K dimension.
        - If the `i1` `accumulate` is false, the product replaces the accumulator.
        - Both operands are K-major unless `transpose_a` or `transpose_b` is set.

        Call `wgmma_fence` first, and `wgmma_commit` and `wgmma_wait` before reading the result.
        """
        attributes = self._attributes(depth=depth, transpose_a=transpose_a, transpose_b=transpose_b)
        attributes["element"] = self._ir.TypeAttr.get(self._ir.Type.parse(str(element)))
        operands = [
            a,
            b,
            accumulator,
            *self._numbers(_optional(accumulate), "i1"),
        ]
        return emit(self._ir, "kopt.wgmma", accumulator.type, operands, attributes)

    def wgmma_fence(self, *registers: Any) -> list[Any]:
        """Builds the fence before a group of wgmma, and returns new values for `registers`.

        Pass the returned values to `wgmma`, so that the code which computes them stays above the
        fence.
        """
        types = [value.type for value in registers]
        return list(create(self._ir, "kopt.wgmma.fence", types, registers).results)

    def wgmma_commit(self) -> None:
        """Closes a group of wgmma, which `wgmma_wait` counts."""
        emit(self._ir, "kopt.wgmma.commit")

    def wgmma_wait(self, pending: int, *registers: Any) -> list[Any]:
        """Waits until at most `pending` groups are in flight. Returns new values for `registers`.

        Read the returned values, so that no read moves above the wait.
        """
        types, attributes = [value.type for value in registers], self._attributes(pending=pending)
        return list(create(self._ir, "kopt.wgmma.wait", types, registers, attributes).results)

    def wgmma_store(
        self,
        accumulator: Any,
        block: Sequence[Any],
        view: Any,
        indices: Sequence[Any],
        *,
        transpose: bool = False,
    ) -> None:
        """Rounds one block of an accumulator, and stores it at `indices` in a shared tile.

        A block has 64 rows, and as many columns as the last dimension of `view`. `block` is its row
        and column, counted in such blocks. With `transpose`, its columns become the view's rows.
        """
        operands = [accumulator, *self._numbers(block), view, *self._numbers(indices)]
        emit(self._ir, "kopt.wgmma.store", None, operands, self._attributes(transpose=transpose))

    def wgmma_store_global(
        self,
        accumulator: Any,
        array: Any,
        coordinates: Sequence[Any],
        *,
        rows: Any = None,
        columns: Any = None,
        transpose: bool = False,
    ) -> None:
        """Rounds an accumulator, and stores the part that fits at `coordinates` in a global array.

        `rows` and `columns` further limit how many of the array's rows and columns are written.
        With `transpose`, the accumulator's columns become the array's rows.
        """
        numbers = [list(coordinates), _optional(rows), _optional(columns)]
        attributes = self._attributes(transpose=transpose)
        attributes["operandSegmentSizes"] = self._ir.DenseI32ArrayAttr.get(
            [1, 1, *map(len, numbers)]
        )
        operands = [accumulator, array, *self._numbers(list(chain(*numbers)), "i32")]
        emit(self._ir, "kopt.wgmma.store_global", None, operands, attributes)

    def wgmma_coordinates(self, shape: Sequence[int]) -> list[Any]:
        """Returns two `i32` vectors: the row and the column of each value of an accumulator.

        `shape` is the shape of the accumulator's vector.
        """
        kind = f"vector<{''.join(f'{size}x' for size in shape)}i32>"
        return list(create(self._ir, "kopt.wgmma.coordinates", [kind, kind]).results)

    def tmem_alloc(
        self,
        element: Any,
        shape: Sequence[int],
        *,
        name: str | None = None,
        alignment: int | None = None,
        pair: bool = False,
    ) -> Any:
        """Allocates a buffer of 128 rows in tensor memory, and returns a memref.

        `alignment` counts columns, and is 16 by default. With `pair`, blocks 2i and 2i + 1 of the
        cluster allocate together.
        """
        attributes = self._attributes(name=name, alignment=alignment, pair=pair)
        kind = Tile(element, shape, in_tmem=True).memref
        return emit(self._ir, "kopt.tmem.alloc", kind, [], attributes)

    def tmem_size(self) -> Any:
        """Returns how many columns of tensor memory the kernel allocates, as an `index`."""
        return emit(self._ir, "kopt.tmem.size", "index")

    def tmem_view(self, element: Any, shape: Sequence[int], view: Any, index: Any) -> Any:
        """Returns a memref of `element` and `shape` that starts at `index` in `view`'s rows."""
        kind = Tile(element, shape, in_tmem=True).memref
        return emit(self._ir, "kopt.tmem.view", kind, [view, *self._numbers([index])])

    def tmem_address(self, view: Any, indices: Sequence[Any]) -> Any:
        """Returns the `!llvm.ptr<6>` of the cell at `indices`: a row, and an index in that row."""
        return emit(self._ir, "kopt.tmem.address", "!llvm.ptr<6>", [view, *self._numbers(indices)])

    def tmem_load(self, result: Any, view: Any, index: Any) -> Any:
        """Loads a vector of type `result` from the thread's own row, starting at `index`."""
        return emit(self._ir, "kopt.tmem.load", result, [view, *self._numbers([index])])

    def tmem_store(self, value: Any, view: Any, index: Any) -> None:
        """Stores a vector in the thread's own row, starting at `index`."""
        emit(self._ir, "kopt.tmem.store", None, [value, view, *self._numbers([index])])

    def tmem_mma(
        self,
        a: Any,
        b: Any,
        sums: Any,
        *,
        accumulate: Any = None,
        transpose_a: bool = False,
        transpose_b: bool = False,
        by_thread: bool = False,
    ) -> None:
        """Starts adding `a` times the transpose of `b` to the accumulator `sums` in tensor memory.

        - `a` is an M x K tile and `b` an N x K tile. With `transpose_a` or `transpose_b`, that tile
          is K x M or K x N.
        - If the `i1` `accumulate` is false, the product replaces the accumulator.
        - By default, every thread of the role runs the op, and kopt picks the thread that issues it
          and adds the fences. With `by_thread`, each thread that runs the op issues it, and kopt
          adds nothing.

        It does not wait for the result; `tmem_wait` does.
        """
        attributes = self._attributes(
            transpose_a=transpose_a, transpose_b=transpose_b, by_thread=by_thread
        )
        operands = [a, b, sums, *self._numbers(_optional(accumulate), "i1")]
        emit(self._ir, "kopt.tmem.mma", None, operands, attributes)

    def tmem_wait(self) -> None:
        """Waits until the role's `tmem_mma` ops have ended. It is a barrier of the role."""
        emit(self._ir, "kopt.tmem.wait")
