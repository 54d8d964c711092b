// Kernels for test_run_cuda.py. Each takes one array of 64-bit words.

#include <cassert>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_fp16.h>

namespace cg = cooperative_groups;
using Word = unsigned long long;
using Flag = cuda::atomic_ref<Word, cuda::thread_scope_device>;

#define KERNEL(name) extern "C" __global__ void name(Word *out)

KERNEL(grid_barrier) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 3; ++round) {
    Word next = out[(grid.thread_rank() + 40) % grid.size()];
    grid.sync();
    out[grid.thread_rank()] = next + grid.thread_rank();
    grid.sync();
  }
}

KERNEL(each_waits_for_the_next) {
  if (threadIdx.x)
    return;
  Word seen = blockIdx.x + 1 == gridDim.x;
  for (unsigned pause = 8; !seen; pause = min(2 * pause, 256)) {
    __nanosleep(pause);
    seen = Flag(out[blockIdx.x + 1]).load();
  }
  Flag(out[blockIdx.x]).store(seen + 1);
}

KERNEL(waits_behind_a_barrier) {
  __shared__ Word seen;
  if (blockIdx.x + 1 == gridDim.x && !threadIdx.x)
    Flag(out[0]).store(5);
  for (Word own = 0; !own; __syncthreads()) {
    if (!threadIdx.x)
      seen = Flag(out[0]).load();
    __syncthreads();
    own = seen;
  }
  if (!threadIdx.x)
    out[1 + blockIdx.x] = seen;
}

KERNEL(every_lane_locks) {
  while (atomicCAS(out, 0, 1))
    ;
  __threadfence();
  *(volatile Word *)&out[1] = *(volatile Word *)&out[1] + 1;
  __threadfence();
  atomicExch(out, 0);
}

KERNEL(sleeps) {
  for (long long start = clock64(); clock64() - start < 100'000'000;)
    ;
  out[0] = 1;
}

KERNEL(depends_on_order) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  float x = 1.0f / (1 + thread);
  for (unsigned i = 0; i < blockIdx.x % 7 * 50; ++i)
    x = sinf(x) + 0.5f;
  atomicAdd((float *)out, x);
  out[2 + atomicAdd(&out[1], 1)] = thread;
}

KERNEL(blocks_race) {
  Word x = out[blockIdx.x % 3];
  for (unsigned i = 0; i < blockIdx.x % 5 * 500; ++i)
    x = x * x + i;
  out[(blockIdx.x + 1) % 3] = x + blockIdx.x;
}

KERNEL(prints) {
  printf("%d|%5u|%-4x|%lld|%c|%.3f|%8.2e|%s|%%|%hd|%*d\n", -1, threadIdx.x, 255,
         1ll << 40, 'k', 2.5f, 1e10, threadIdx.x ? "odd" : "even", 65535, 3,
         blockIdx.x);
}

KERNEL(asserts) { assert(out[threadIdx.x] + blockIdx.x < 2); }

struct Shape {
  __device__ virtual Word area(Word side) const { return side; }
};
struct Square : Shape {
  __device__ Word area(Word side) const override { return side * side; }
};
__device__ __noinline__ Word measure(const Shape &shape, Word side) {
  return shape.area(side);
}

struct Table {
  int values[7];
};
__device__ __noinline__ int pick(Table table, int index) {
  table.values[index / 2] += 100;
  return table.values[index];
}

__device__ __noinline__ Word odd(Word n, Word *trail);
__device__ __noinline__ Word even(Word n, Word *trail) {
  Word own[3] = {n, 2 * n, 3 * n};
  return n ? odd(n - 1, own) + own[n % 3] + trail[1] : trail[0];
}
__device__ __noinline__ Word odd(Word n, Word *trail) {
  trail[1] += n;
  return n ? 2 * even(n - 1, trail) + odd(n / 4, trail) : 1;
}

__constant__ float weights[2][3] = {{0.5f}, {1, 2, 3}};
__device__ const char *names[] = {"zero", "one"};

KERNEL(calls) {
  unsigned t = threadIdx.x;
  Shape line;
  Square square;
  Word trail[2] = {t, 1};
  auto *room = (volatile Word *)alloca(8 * (t + 1));
  for (unsigned i = 0; i <= t; ++i)
    room[i] = i * i;
  out += 5 * t;
  out[0] = measure(t % 2 ? line : square, t);
  out[1] = pick({{1, 2, 3, 4, 5, 6, int(t)}}, t % 7);
  out[2] = even(t % 11, trail);
  out[3] = Word(2 * weights[t % 2][t % 3]) + names[t % 2][1];
  out[4] = room[t / 2];
}

KERNEL(groups) {
  if (threadIdx.x % 3) {
    cg::coalesced_group active = cg::coalesced_threads();
    out[threadIdx.x] = cg::reduce(active, threadIdx.x, cg::plus<unsigned>());
  }
}

KERNEL(mathematics) {
  double x = (threadIdx.x - 20.5) * (1 + threadIdx.x * threadIdx.x * 7.3) / 64;
  double results[] = {sin(x),          exp(x / 100),  log(fabs(x)),
                      pow(fabs(x), 1.7), atan2(x, 3.),  erf(x / 9),
                      cbrt(x),         sinf(1e4 * x), fmod(x, 0.7)};
  for (int i = 0; i < 9; ++i)
    out[9 * threadIdx.x + i] = __double_as_longlong(results[i]);
}

extern "C" __global__ void fetches(cudaTextureObject_t texture, float *out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x - 1);
}

#if __CUDA_ARCH__ >= 1000
KERNEL(steals) {
  namespace ptx = cuda::ptx;
  __shared__ uint4 answer;
  __shared__ uint64_t barrier;
  ptx::mbarrier_init(&barrier, 1);
  for (unsigned tile = blockIdx.x, phase = 0;; phase ^= 1) {
    out[tile] += 1 + blockIdx.x;
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta,
                                   ptx::space_shared, &barrier, 16);
    ptx::clusterlaunchcontrol_try_cancel(&answer, &barrier);
    while (!ptx::mbarrier_try_wait_parity(&barrier, phase))
      ;
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(answer))
      return;
    tile = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<int>(answer);
  }
}
#endif
