"""The same tests run with a GPU and with none."""

import pytest
import torch

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
needs_no_gpu = pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")


def randn(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.manual_seed(sum(shape))).to(DEVICE, dtype)


def marked_line(module, mark):
    """`file:line:` of the line that ends in this comment."""
    with open(module.__file__) as source:
        (number,) = [n for n, line in enumerate(source, 1) if line.rstrip().endswith(f"# {mark}")]
    return f"{module.__file__}:{number}:"
