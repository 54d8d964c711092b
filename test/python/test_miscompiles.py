"""What releases of ptxas are known to get wrong."""

import pytest

import kopt
from support import KOPT, ids, run


def source(result="d", target="sm_90a", element="e4m3"):
    sums = ", ".join(f"{result}{index}" for index in range(4))
    return f""".version 8.4
.target {target}
.address_size 64
.visible .entry k(.param .u64 p) {{
  .reg .b32 a, d<4>, e<4>;
  .reg .b64 at;
  ld.param.u64 at, [p];
  ld.global.b32 a, [at+16];
  ld.global.v4.b32 {{d0, d1, d2, d3}}, [at];
  mma.sync.aligned.m16n8k32.row.col.f32.{element}.{element}.f32 {{{sums}}}, {{a, a, a, a}}, {{a, a}}, {{d0, d1, d2, d3}};
  st.global.v4.b32 [at], {{{sums}}};
}}"""


@pytest.mark.parametrize(
    "form", [{}, {"element": "e5m2"}, {"result": "e"}, {"target": "sm_89"}], ids=str
)
def test_the_error_is_there_when_the_machine_code_loses_the_sums(
    each_ptxas, nvdisasm, tmp_path, form
):
    (ptx := tmp_path / "k.ptx").write_text(source(**form))
    cubin = tmp_path / "k.cubin"
    run(KOPT, "compile", ptx, "--ptxas", each_ptxas, "--allow", "ptxas-miscompile", "-o", cubin)
    loads_sums = "LDG.E.128" in run(nvdisasm, "-c", cubin).stdout
    assert ids(kopt.check(ptx, ptxas=each_ptxas)) == ["ptxas-miscompile"] * (not loads_sums)
    is_affected = "oldest" in str(each_ptxas) and form.keys() <= {"element"}
    assert loads_sums != is_affected
