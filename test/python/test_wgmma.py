"""Every element type and operand form of kopt.wgmma: on the GPU, and in the model of its PTX."""

import re

import pytest

import kopt
from support import KOPT, ids, kernel, run
from wgmma_programs import BYTES, PRODUCTS, Product, place_of


def torch_type(torch, element):
    names = {"f16": "half", "bf16": "bfloat16", "tf32": "float", "f32": "float", "i32": "int"}
    names |= {"f8E4M3FN": "float8_e4m3fn", "f8E5M2": "float8_e5m2", "si8": "int8", "ui8": "uint8"}
    return getattr(torch, names[element])


def test_every_form_compiles_and_is_pipelined():
    outcomes = kopt.compile_many([product.source() for product in PRODUCTS], arch="sm_90a")
    for product, outcome in zip(PRODUCTS, outcomes, strict=True):
        assert ids(outcome.report) == [], (product, outcome.report.diagnostics)
        assert outcome.report.kernels[0].wgmma == "pipelined", product


@pytest.mark.parametrize("product", PRODUCTS, ids=lambda p: "-".join(map(str, vars(p).values())))
def test_the_gpu_multiplies_as_the_reference_does(torch, product):
    """The values are small integers, so that every sum is exact."""
    torch.manual_seed(0)
    low, high = {"si8": (-128, 128), "ui8": (0, 256)}.get(product.element, (-2, 3))
    a, b = (torch.randint(low, high, (rows, product.depth)).double() for rows in (64, product.n))
    stored = torch_type(torch, product.stored_as or product.sums)
    expected = (product.start + a @ b.T).to(stored)
    if product.a_from == "registers":
        places = [[place_of(t, i) for i in range(product.depth // 2)] for t in range(128)]
        a = a[torch.tensor(places).unbind(-1)]
    a, b = a.T if product.a_from == "transposed" else a, b.T if product.transpose_b else b
    a, b = (x.contiguous().to(torch_type(torch, product.element)).cuda() for x in (a, b))
    out = torch.zeros_like(expected).cuda()
    kopt.compile(product.source(), "sm_90a").kernels["k"].launch(1, a, b, out)
    assert torch.equal(out.cpu().double(), expected.double())


def first_warp_of(text):
    """The model spells a value for each thread as runs, and gives at least the first 32."""
    runs = [part.partition(" x ") for part in text.strip("[]").split(", ") if part != "..."]
    values = [int(value) for value, _, count in runs for _ in range(int(count or 1))]
    return (values * 32)[:32]


def model_of(source, *options):
    return run(
        KOPT,
        "compile",
        "-",
        "--arch=sm_90a",
        "--emit=model",
        "--allow=smem-race",
        *options,
        input=source,
    ).stdout


def numbered_values(count, element):
    """Defines %values, in which value i of lane l is the number 16 l + i, cut to its width."""
    words, bits = f"vector<{count}xi32>", 8 * BYTES[element]
    narrow = (
        f"arith.trunci %words : {words} to vector<{count}xi8>"
        if bits == 8
        else f"arith.bitcast %words : {words} to {words}"
    )
    return f"""%lane = nvvm.read.ptx.sreg.laneid : i32
        %lanes = vector.broadcast %lane : i32 to {words}
        %step = arith.constant dense<16> : {words}
        %first = arith.muli %lanes, %step : {words}
        %own = arith.constant dense<{list(range(count))}> : {words}
        %words = arith.addi %first, %own : {words}
        %bits = {narrow}
        %values = arith.bitcast %bits : vector<{count}xi{bits}> to vector<{count}x{element}>"""


@pytest.mark.parametrize("element", ["tf32", "f8E4M3FN"])
def test_registers_reach_the_instruction_in_the_order_of_the_isa(element):
    """The wgmma is swapped for stores of its four registers, which the model evaluates."""
    held, each = Product(element).held, 4 // BYTES[element]
    source = kernel(
        f"""{numbered_values(4 * each, held)}
        %zero = arith.constant dense<0.0> : vector<4xf32>
        %sums = kopt.wgmma {element} %values, %b, %zero depth {8 * each} : vector<{4 * each}x{held}>, vector<4xf32>""",
        "%b: i64",
    )
    ptx = run(KOPT, "compile", "-", "--arch=sm_90a", "--emit=ptx", input=source).stdout
    shown = r"{ .shared .align 16 .b8 shown[16]; st.shared.v4.b32 [shown], \1; }"
    model = model_of(re.sub(r"wgmma\.mma_async\S* {.*?}, ({.*?}).*", shown, ptx))
    numbers = {place_of(lane, i): 16 * lane + i for lane in range(32) for i in range(4 * each)}
    registers = re.search(r"shared\.store .*? value=(.*)  //", model)[1].split(" value=")
    assert len(registers) == 4
    for register, text in enumerate(registers):
        for lane, word in enumerate(first_warp_of(text)):
            row, column = lane // 4 + 8 * (register % 2), each * (lane % 4 + 4 * (register // 2))
            parts = [numbers[row, column + i] % (1 << 32 // each) for i in range(each)]
            assert word == sum(part << 8 * i for i, part in enumerate(parts)), (register, lane)


@pytest.mark.parametrize("pitch", [16, 17])
def test_a_store_puts_each_value_in_its_place(pitch):
    tile = f"memref<64x16xi32, strided<[{pitch}, 1]>, 3>"
    model = model_of(
        kernel(f"""{numbered_values(8, "i32")}
        %tile = kopt.smem.alloc : {tile}
        kopt.wgmma.store %values block (%c0, %c0), %tile[%c0, %c0] : vector<8xi32> -> {tile}""")
    )
    found = {}
    for starts, elements in re.findall(
        r"store at=@<dynamic>\+(.*) bytes=\d+ value=(.*)  //", model
    ):
        for index, values in enumerate(elements.split(" value=")):
            places = [start + 4 * index for start in first_warp_of(starts)]
            found |= zip(first_warp_of(values), places, strict=True)
    places = {16 * lane + i: place_of(lane, i) for lane in range(32) for i in range(8)}
    assert found == {number: 4 * (pitch * row + column) for number, (row, column) in places.items()}


@pytest.mark.parametrize("a", ["%d", "%ones"])
def test_no_input_of_a_wgmma_is_in_a_register_of_its_sums(a):
    """Here the sums, the flag to accumulate and an A in registers all hold the same value."""
    depth, a_type = (64, "i64") if a == "%d" else (32, "vector<4xi32>")
    body = f"""%ones = arith.constant dense<1> : vector<4xi32>
      kopt.wgmma.fence none
      %issued = kopt.wgmma i8 {a}, %d, %ones depth {depth} : {a_type}, vector<4xi32>
      kopt.wgmma.commit
      %sums = kopt.wgmma.wait 0, %issued : vector<4xi32>
      vector.store %sums, %out[%tid] : memref<512xi32>, vector<4xi32>"""
    source = kernel(body, "%d: i64, %out: memref<512xi32>")
    ptx = kopt.compile_many([source], arch="sm_90a")[0].module.ptx
    steps = re.findall(r"setp.ne.b32 p, (%r\d+), 0;\s+wgmma\S+ \{(.*?)\}(.*);", ptx)
    assert len(steps) == depth // 32
    for flag, sums, others in steps:
        assert not {flag, *re.findall(r"%r\d+", others)} & set(sums.split(", "))
