// One of many pipelines, chosen by macros, for sync_verdicts.py. It computes
//   out[tile][t] = the sum over the steps of in[tile][step][WIDTH - 1 - t].
#include <cstdint>

enum Producer { Bulk, Multicast, CopyAsync, Stores, StoresAndNamedBarriers };
enum Release { EachThread, EachWarp };
enum Epilogue { Direct, BulkStore };
enum Mistake {
  None,
  EmptyCountHigh,
  EmptyCountLow,
  FullCountHigh,
  BytesHigh,
  BytesLow,
  ProducerParity,
  ConsumerParity,
  PhaseResetEachTile,
  OneStepShort,
  ReleaseBeforeRead,
  SignalBeforeWrite,
  NoWaitForEmpty,
  NoBarrierAfterInit,
  StagesOverlap,
  WrapsLate,
  NoBarrierBeforeExit,
  NoProxyFence,
  NoWaitForStore,
  NoBarrierBeforeStore,
};

constexpr int kWidth = 32 * CONSUMERS, kBytes = 4 * kWidth;
constexpr int kBlocks = PRODUCER == Multicast ? 2 : 1;
constexpr int kStride = MISTAKE == StagesOverlap ? kWidth / 2 : kWidth;
constexpr bool kIsNamed = PRODUCER == StoresAndNamedBarriers;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ inline uint32_t shared(const void *pointer) {
  return __cvta_generic_to_shared(pointer);
}

// Warps take uneven times, so that a race has its chance.
__device__ inline void dawdle(unsigned seed) {
  __nanosleep((seed + threadIdx.x / 32 * 977 + blockIdx.x * 31) * 2654435761u >> 21);
}

__device__ inline void wait(uint64_t *barrier, int parity) {
  long long start = clock64();
  for (int done = 0; !done;) {
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
                 "  selp.b32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(shared(barrier)), "r"(parity) : "memory");
    if (!done && clock64() - start > 100000000)
      __trap();
  }
}

__device__ inline void arrive(uint64_t *barrier, unsigned rank) {
  if (kBlocks == 1)
    PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(shared(barrier)));
  else
    PTX("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [far]; }",
        "r"(shared(barrier)), "r"(rank));
}

__device__ inline void syncAll() {
  if (kBlocks == 1)
    __syncthreads();
  else
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ inline void fill(float *stage, const float *from, uint64_t *full, int index) {
  unsigned lane = threadIdx.x % 32, half = blockIdx.x % kBlocks * kWidth / 2;
  auto signal = [&] {
    if (kIsNamed)
      PTX("bar.arrive %0, %1;", "r"(2 + index), "n"(kWidth + 32));
    else
      arrive(full, 0);
  };
  if (PRODUCER == Bulk || PRODUCER == Multicast) {
    if (lane == 0) {
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared(full)),
          "n"(MISTAKE == BytesHigh ? kBytes + 16 : MISTAKE == BytesLow ? kBytes / 2 : kBytes));
      if (PRODUCER == Bulk)
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
            " [%0], [%1], %2, [%3];",
            "r"(shared(stage)), "l"(from), "n"(kBytes), "r"(shared(full)));
      else
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".multicast::cluster [%0], [%1], %2, [%3], %4;",
            "r"(shared(stage + half)), "l"(from + half), "n"(kBytes / 2), "r"(shared(full)), "h"(uint16_t(3)));
    }
    return __syncwarp();
  }
  if (MISTAKE == SignalBeforeWrite)
    signal();
  dawdle(index);
  for (int i = lane; i < kWidth; i += 32) {
    if (PRODUCER == CopyAsync)
      PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(shared(stage + i)), "l"(from + i));
    else
      stage[i] = from[i];
  }
  if (MISTAKE != SignalBeforeWrite && PRODUCER == CopyAsync)
    PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(shared(full)));
  else if (MISTAKE != SignalBeforeWrite)
    signal();
}

__device__ inline void release(uint64_t *empty, int index) {
  unsigned lane = threadIdx.x % 32;
  __syncwarp();
  if (kIsNamed)
    PTX("bar.arrive %0, %1;", "r"(8 + index), "n"(kWidth + 32));
  else if (RELEASE == EachThread)
    for (int rank = 0; rank < kBlocks; ++rank)
      arrive(empty, rank);
  else if (lane < kBlocks)
    arrive(empty, lane);
}

__device__ inline void write(float *to, float *slot, float sum) {
  if (EPILOGUE == Direct) {
    to[threadIdx.x] = sum;
    return;
  }
  if (threadIdx.x == 0 && MISTAKE != NoWaitForStore)
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  PTX("bar.sync 1, %0;", "n"(kWidth));
  dawdle(1);
  slot[threadIdx.x] = sum;
  if (MISTAKE != NoProxyFence)
    asm volatile("fence.proxy.async;" ::: "memory");
  if (MISTAKE != NoBarrierBeforeStore)
    PTX("bar.sync 1, %0;", "n"(kWidth));
  if (threadIdx.x == 0)
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;",
        "l"(to), "r"(shared(slot)), "n"(kBytes));
}

extern "C" __global__ __cluster_dims__(kBlocks, 1, 1) __launch_bounds__(kWidth + 32) void
k(const float *in, float *out, int tiles, int steps) {
  __shared__ alignas(128) float ring[STAGES * kWidth], slot[kWidth];
  __shared__ uint64_t full[STAGES], empty[STAGES];
  if (threadIdx.x < STAGES && !kIsNamed) {
    constexpr int kReleases = kBlocks * (RELEASE == EachThread ? kWidth : CONSUMERS);
    dawdle(2);
    PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(shared(&full[threadIdx.x])),
        "n"((PRODUCER <= Multicast ? 1 : 32) + (MISTAKE == FullCountHigh)));
    PTX("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;", "r"(shared(&empty[threadIdx.x])),
        "n"(MISTAKE == EmptyCountHigh ? kReleases + 1 : MISTAKE == EmptyCountLow ? (kReleases + 1) / 2 : kReleases));
  }
  if (MISTAKE != NoBarrierAfterInit)
    syncAll();

  bool produces = threadIdx.x >= kWidth;
  int stage = 0, phase = 0;
  for (int index = 0; index < STAGES && kIsNamed && !produces && MISTAKE != NoWaitForEmpty; ++index)
    release(empty, index);
  for (int tile = blockIdx.x / kBlocks; tile < tiles; tile += gridDim.x / kBlocks) {
    float sum = 0;
    if (MISTAKE == PhaseResetEachTile && !produces)
      phase = 0;
    for (int step = MISTAKE == OneStepShort && produces; step < steps; ++step) {
      float *bytes = ring + stage * kStride;
      if (produces) {
        if (MISTAKE != NoWaitForEmpty && kIsNamed)
          PTX("bar.sync %0, %1;", "r"(8 + stage), "n"(kWidth + 32));
        else if (MISTAKE != NoWaitForEmpty)
          wait(&empty[stage], phase ^ (MISTAKE != ProducerParity));
        fill(bytes, in + (tile * steps + step) * kWidth, &full[stage], stage);
      } else {
        if (kIsNamed)
          PTX("bar.sync %0, %1;", "r"(2 + stage), "n"(kWidth + 32));
        else
          wait(&full[stage], phase ^ (MISTAKE == ConsumerParity));
        if (MISTAKE == ReleaseBeforeRead)
          release(&empty[stage], stage);
        dawdle(step);
        sum += bytes[kWidth - 1 - threadIdx.x];
        if (MISTAKE != ReleaseBeforeRead)
          release(&empty[stage], stage);
      }
      if (++stage == STAGES + (MISTAKE == WrapsLate))
        stage = 0, phase ^= 1;
    }
    if (!produces)
      write(out + tile * kWidth, slot, sum);
  }
  if (threadIdx.x == 0)
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  if (kBlocks > 1 && MISTAKE != NoBarrierBeforeExit)
    syncAll();
}
