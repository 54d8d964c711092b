"""Compiles the GEMM and launches it on PyTorch tensors."""

from pathlib import Path

import torch

import kopt

gemm = kopt.compile(Path(__file__).with_name("gemm.mlir")).kernels["gemm"]

m, n, k = 4096, 3072, 1024
a = torch.randn(m, k, dtype=torch.bfloat16, device="cuda")
b = torch.randn(n, k, dtype=torch.bfloat16, device="cuda")
c = torch.full((m, n), torch.nan, dtype=torch.bfloat16, device="cuda")

# `launch` takes the block size, cluster size, shared memory and tensor maps from the kernel.
grid = torch.cuda.get_device_properties().multi_processor_count // 2 * 2
gemm.launch(grid, a, b, c, m, n, k)
torch.testing.assert_close(c.float(), a.float() @ b.float().T, rtol=1e-2, atol=1e-2)
print(f"correct, with {gemm.query_driver().register_count} registers at entry")
