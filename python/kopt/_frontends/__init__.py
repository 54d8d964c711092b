"""Switching kopt on for the kernels of Triton and CuTe DSL."""
