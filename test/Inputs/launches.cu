// Kernels for test_launches.py. Each has a fault unless FIXED is 1, except for those at the end.
#include <cuda/atomic>
#include <cuda_fp16.h>
#include <type_traits>

#define KERNEL extern "C" __global__ void
using Index = std::conditional_t<FIXED, long long, int>;
using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

KERNEL rows(half *data, int width) {
  half *row = data + Index(blockIdx.x) * width; // fault: rows
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    row[i] = __hneg(row[i]);
}

// The offset wraps round to the start of the array, so it stays in bounds.
KERNEL unsigned_rows(const unsigned char *data, unsigned width, int *out) {
  using Offset = std::conditional_t<FIXED, size_t, unsigned>;
  out[blockIdx.x * blockDim.x + threadIdx.x] = data[Offset(blockIdx.x) * width + threadIdx.x]; // fault: unsigned_rows
}

// A loop overflows only in its later rounds.
KERNEL column_sums(const float *data, int count, int stride, float *out) {
  float sum = 0;
#pragma unroll 1
  for (Index row = 0; row < count; ++row)
    sum += data[row * stride + threadIdx.x]; // fault: column_sums
  out[threadIdx.x] = sum;
}

KERNEL lengths(const int *ends, int *out) {
  int i = threadIdx.x, before = *(volatile const int *)(ends + (FIXED ? max(i - 1, 0) : i - 1)); // fault: lengths
  out[i] = ends[i] - (i ? before : 0);
}

// The last block to finish sums the histogram.
KERNEL last_block(const int *keys, int *histogram, unsigned *finished, int *total) {
  __shared__ bool is_last;
  atomicAdd(&histogram[keys[blockIdx.x * blockDim.x + threadIdx.x] % 64], 1);
  if (FIXED)
    __syncthreads();
  __threadfence();
  if (threadIdx.x == 0) {
    is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x < 64)
    atomicAdd(total, histogram[threadIdx.x]); // fault: last_block
}

// The blocks of a split take turns to add to the result.
KERNEL split_sums(const float *parts, float *sums, volatile int *turn) {
  if (threadIdx.x == 0) {
    while (*turn != blockIdx.x) {
    }
    __threadfence();
  }
  __syncthreads();
  sums[threadIdx.x] += parts[blockIdx.x * blockDim.x + threadIdx.x]; // fault: split_sums
  if (FIXED)
    __threadfence();
  __syncthreads();
  if (threadIdx.x == 0)
    *turn = blockIdx.x + 1;
}

KERNEL grid_maximum(const int *data, int *maximum) {
  if (!FIXED && blockIdx.x + threadIdx.x == 0)
    *maximum = -1;
  __syncthreads();
  atomicMax(maximum, data[blockIdx.x * blockDim.x + threadIdx.x]); // fault: grid_maximum
}

KERNEL locked(int *lock, float *sum) {
  if (threadIdx.x)
    return;
  while (FIXED ? atomicCAS(lock, 0, 1) : atomicCAS_block(lock, 0, 1)) { // fault: locked
  }
  __threadfence();
  *sum += 1;
  __threadfence();
  atomicExch(lock, 0);
}

// Each tile takes a ticket, and looks back for the sum of the tiles before it.
KERNEL look_back(const int *counts, int *ticket, int *states, int *sums) {
  if (threadIdx.x)
    return;
  int tile = atomicAdd(ticket, 1), before = 0;
  if (tile) {
    while (!Flag(states[tile - 1]).load(FIXED ? cuda::memory_order_acquire : cuda::memory_order_relaxed)) {
    }
    before = sums[tile - 1]; // fault: look_back
  }
  sums[tile] = before + counts[tile];
  Flag(states[tile]).store(1, cuda::memory_order_release);
}

// Two rows share a block, and each has to write its own slot.
KERNEL row_scales(const float *data, float *out) {
  __shared__ float scales[2];
  int row = threadIdx.x / 64;
  if (FIXED ? threadIdx.x % 64 == 0 : threadIdx.x == 0)
    scales[row] = data[row * 64];
  __syncthreads();
  out[threadIdx.x] = data[threadIdx.x] * scales[row]; // fault: row_scales
}

KERNEL accumulate(const float *data, float *sum) {
  if (FIXED && threadIdx.x == 0)
    *sum = 0;
  __syncthreads();
  if (threadIdx.x == 0)
    *sum += *(volatile const float *)data; // fault: accumulate
}

KERNEL dependent(const float *weights, const float *input, float *out) {
  float weight = weights[threadIdx.x];
  if (threadIdx.x == 0)
    asm volatile("griddepcontrol.wait;" ::: "memory");
  if (FIXED)
    __syncthreads();
  out[threadIdx.x] = weight * input[threadIdx.x]; // fault: dependent
}

KERNEL hoisted(const int *input, int *out, int n) {
  __shared__ int stage[64];
  stage[threadIdx.x] = n;
  __syncthreads();
  asm volatile("griddepcontrol.wait;" ::: "memory");
  out[threadIdx.x] = (FIXED ? __ldcg(input) : __ldg(input)) + stage[63 - threadIdx.x]; // fault: hoisted
}

// These are correct.

KERNEL grid_barrier(int *arrived) {
  __syncthreads();
  if (threadIdx.x == 0) {
    Flag(*arrived).fetch_add(1);
    while (Flag(*arrived).load() < gridDim.x) {
    }
  }
  __syncthreads();
}

KERNEL hashed(const unsigned *table, unsigned size, unsigned *out) {
  unsigned hash = (blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u;
  out[blockIdx.x * blockDim.x + threadIdx.x] = table[hash % size] + table[hash >> 26] + table[hash & 63];
}

KERNEL backwards(const float *data, int stride, float *out) {
  const float *last = data + 63 * 4;
  out[threadIdx.x] = last[int(threadIdx.x) * stride] + data[threadIdx.x * 4u + 4u + unsigned(stride)];
}

KERNEL float_maximum(const float *data, float *maximum) {
  int *bits = (int *)maximum, seen = *bits, expected;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __float_as_int(fmaxf(data[blockIdx.x * 64 + threadIdx.x], __int_as_float(expected))));
  } while (seen != expected);
}

// Every block stores the same count, and every thread the same sum.
KERNEL one_value(const float *data, int *count, float *sum) {
  *count = gridDim.x;
  *sum = data[0] + data[1];
}

KERNEL gather(const float *table, const int *indices, float *out) {
  out[threadIdx.x] = table[indices[threadIdx.x]];
}

KERNEL prefetch(const int *weights, const int *input, int *out) {
  int weight = __ldg(weights + threadIdx.x);
  out[threadIdx.x] = weight;
  asm volatile("griddepcontrol.wait;" ::: "memory");
  __threadfence();
  out[threadIdx.x] = weight * __ldg(input + threadIdx.x);
}
