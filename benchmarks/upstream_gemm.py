"""A 256 x 192 GEMM in upstream's ops alone, with its wgmma and its stores unrolled."""

SUMS, STAGES, A_BYTES, STAGE_BYTES = 96, 3, 256 * 128, (256 + 192) * 128
FULL, EMPTY = STAGES * STAGE_BYTES, STAGES * STAGE_BYTES + 8 * STAGES
NUMBERS = {0, 1, 2, 4, 8, 16, 32, 64, 128, 192, 256, STAGES, A_BYTES, STAGE_BYTES, FULL, EMPTY}


def at(name: str, base: str, offset: str) -> str:
    return f"%{name} = llvm.getelementptr %{base}[{offset}] : (!shared, i32) -> !shared, i8"


def find_stage(step: str) -> str:
    return f"""
        %stage = arith.remui {step}, %c{STAGES} : i32
        %lap = arith.divui {step}, %c{STAGES} : i32
        %parity = arith.andi %lap, %c1 : i32
        %word = arith.muli %stage, %c8 : i32
        %start = arith.muli %stage, %c{STAGE_BYTES} : i32
        {at("full", "fulls", "%word")}
        {at("empty", "empties", "%word")}"""


def multiply(scale: str, sums: str) -> str:
    """One step of 64 along k, from %{sums}0 and %{sums}1 to %new0_4 and %new1_4."""
    products = "".join(
        f"""
        %da{block}_{k} = arith.constant {512 * block + 2 * k} : i64
        %db{block}_{k} = arith.constant {A_BYTES // 16 + 2 * k} : i64
        %a{block}_{k} = arith.addi %left, %da{block}_{k} : i64
        %b{block}_{k} = arith.addi %descriptor, %db{block}_{k} : i64
        %new{block}_{k + 1} = nvvm.wgmma.mma_async %a{block}_{k}, %b{block}_{k},
            {f"%new{block}_{k}" if k else f"%{sums}{block}"}, #nvvm.shape<m = 64, n = 192, k = 16>,
            D [<f32>, #nvvm.wgmma_scale_out<{"one" if k else scale}>],
            A [<bf16>, #nvvm.wgmma_scale_in<one>, <row>],
            B [<bf16>, #nvvm.wgmma_scale_in<one>, <col>] : !sums -> !sums"""
        for block in range(2)
        for k in range(4)
    )
    return f"""
        nvvm.mbarrier.try_wait.parity %full, %parity, %ticks : !shared, i32, i32
        {at("tile", "smem", "%start")}
        %address = llvm.ptrtoint %tile : !shared to i64
        %units = arith.shrui %address, %four : i64
        %descriptor = arith.ori %units, %layout : i64
        %left = arith.addi %descriptor, %own_units : i64
        nvvm.wgmma.fence.aligned{products}
        nvvm.wgmma.commit.group.sync.aligned
        nvvm.wgmma.wait.group.sync.aligned 0
        nvvm.mbarrier.arrive %empty : !shared
        scf.yield %new0_4, %new1_4 : !sums, !sums"""


def store(block: int, index: int) -> str:
    name = f"{block}_{index}"
    place = (64 * block + index // 2 % 2 * 8) * 4096 + index // 4 * 8 + index % 2
    return f"""
      %sum{name} = llvm.extractvalue %all#{block}[{index}] : !sums
      %short{name} = arith.truncf %sum{name} : f32 to bf16
      %to{name} = llvm.getelementptr %corner[{place}] : (!llvm.ptr) -> !llvm.ptr, bf16
      llvm.store %short{name}, %to{name} : bf16, !llvm.ptr"""


def source() -> str:
    constants = "\n    ".join(f"%c{n} = arith.constant {n} : i32" for n in sorted(NUMBERS))
    stores = "".join(store(block, index) for block in range(2) for index in range(SUMS))
    return f"""
!sums = !llvm.struct<({", ".join(["f32"] * SUMS)})>
!shared = !llvm.ptr<3>
module attributes {{gpu.container_module}} {{ gpu.module @kernels {{
  llvm.mlir.global external @smem() {{addr_space = 3 : i32, alignment = 1024}} : !llvm.array<0 x i8>
  gpu.func @gemm(%a: !llvm.ptr, %b: !llvm.ptr, %c: !llvm.ptr, %steps: i32) kernel
      attributes {{known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32}} {{
    {constants}
    %ticks = arith.constant 10000000 : i32
    %smem = llvm.mlir.addressof @smem : !shared
    {at("fulls", "smem", f"%c{FULL}")}
    {at("empties", "smem", f"%c{EMPTY}")}
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %x = nvvm.read.ptx.sreg.ctaid.x : i32
    %y = nvvm.read.ptx.sreg.ctaid.y : i32
    %top = arith.muli %y, %c256 : i32
    %column = arith.muli %x, %c192 : i32
    %leads = arith.cmpi eq, %thread, %c0 : i32
    scf.if %leads {{
      scf.for %step = %c0 to %c{STAGES} step %c1 : i32 {{{find_stage("%step")}
        nvvm.mbarrier.init %full, %c1 : !shared, i32
        nvvm.mbarrier.init %empty, %c256 : !shared, i32
      }}
      nvvm.fence.mbarrier.init
    }}
    gpu.barrier
    %produces = arith.cmpi ult, %thread, %c128 : i32
    scf.if %produces {{
      nvvm.setmaxregister decrease 24
      scf.if %leads {{
       scf.for %step = %c0 to %steps step %c1 : i32 {{{find_stage("%step")}
        %before = arith.xori %parity, %c1 : i32
        nvvm.mbarrier.try_wait.parity %empty, %before, %ticks : !shared, i32, i32
        nvvm.mbarrier.arrive.expect_tx %full, %c{STAGE_BYTES} : !shared, i32
        {at("a_tile", "smem", "%start")}
        {at("b_tile", "a_tile", f"%c{A_BYTES}")}
        %depth = arith.muli %step, %c64 : i32
        nvvm.cp.async.bulk.tensor.shared.cluster.global %a_tile, %a, %full, box[%depth, %top]
            {{isCTAOnly = true}} : !shared, !llvm.ptr
        nvvm.cp.async.bulk.tensor.shared.cluster.global %b_tile, %b, %full, box[%depth, %column]
            {{isCTAOnly = true}} : !shared, !llvm.ptr
       }}
      }}
    }} else {{
      nvvm.setmaxregister increase 240
      %four = arith.constant 4 : i64
      %layout = arith.constant {1 << 62 | 64 << 32 | 1 << 16} : i64
      %member = arith.subi %thread, %c128 : i32
      %own_rows = arith.andi %member, %c128 : i32
      %own = arith.muli %own_rows, %c8 : i32
      %own_units = arith.extui %own : i32 to i64
      %unset = llvm.mlir.poison : !sums
      %first:2 = scf.execute_region -> (!sums, !sums) {{{find_stage("%c0")}
        {multiply("zero", "unset").replace("%unset0", "%unset").replace("%unset1", "%unset")}
      }}
      %all:2 = scf.for %step = %c1 to %steps step %c1
          iter_args(%old0 = %first#0, %old1 = %first#1) -> (!sums, !sums) : i32 {{
        {find_stage("%step")}{multiply("one", "old")}
      }}
      %inside = arith.remui %member, %c128 : i32
      %warp = arith.divui %inside, %c32 : i32
      %lane = arith.remui %inside, %c32 : i32
      %warp_rows = arith.muli %warp, %c16 : i32
      %lane_rows = arith.divui %lane, %c4 : i32
      %quarter = arith.remui %lane, %c4 : i32
      %lane_columns = arith.muli %quarter, %c2 : i32
      %group_top = arith.addi %top, %own_rows : i32
      %warp_top = arith.addi %group_top, %warp_rows : i32
      %row = arith.addi %warp_top, %lane_rows : i32
      %across = arith.addi %column, %lane_columns : i32
      %corner = llvm.getelementptr %c[%row, %across]
          : (!llvm.ptr, i32, i32) -> !llvm.ptr, !llvm.array<4096 x bf16>{stores}
    }}
    gpu.return
  }}
}} }}
"""
