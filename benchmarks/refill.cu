// What keeps a bulk copy from overtaking the loads of the stage that it refills?
//
// Four warps read a stage with ordinary loads and hand it back, each variant in its own way.
// The program prints how many of their sums saw bytes of the next step. It needs a Hopper GPU:
//
//   nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a benchmarks/refill.cu -o refill && ./refill

#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

#define VARIANTS(X)                                                                      \
  X(Arrive) X(WarpSyncThenArrive) X(UnrelatedStore) X(ShuffleOfSum) X(FirstLoadStored)   \
  X(MmaSync) X(LastLoadStored) X(SumStored) X(SumStoredInShared) X(BranchOnSum) X(Wgmma) \
  X(BarSync) X(BarArrive) X(BarSyncThenArrive) X(ClusterBarrier) X(RelaxedClusterBarrier) \
  X(MemoryFence) X(ProxyFence) X(RemoteArrive)
#define ENUMERATOR(name) name,
#define NAME(name) #name,
enum Variant { VARIANTS(ENUMERATOR) kVariants };
const char *const kNames[] = {VARIANTS(NAME)};

constexpr int kReaders = 128, kLoads = 8, kWords = kReaders * kLoads * 4;
constexpr int kSteps = 64, kBlocks = 1056, kLaunches = 20;

__device__ uint32_t shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void wait(uint64_t *barrier, int parity) {
  for (int done = 0, tries = 0; !done; ++tries) {
    PTX("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
        : "=r"(done) : "r"(shared(barrier)), "r"(parity));
    if (tries > 1 << 20)
      __trap();
  }
}

template <Variant v>
__global__ __launch_bounds__(kReaders + 32) void sumRows(const uint32_t *in, uint32_t *out, uint32_t *sink) {
  __shared__ alignas(128) uint4 tile[kReaders][kLoads];
  __shared__ alignas(128) uint32_t spare[kReaders], zero;
  __shared__ uint64_t full, empty;
  constexpr bool usesBar = v == BarSync || v == BarArrive;
  constexpr bool usesCluster = v == ClusterBarrier || v == RelaxedClusterBarrier;
  int thread = threadIdx.x, own = blockIdx.x * kReaders + thread;
  if (thread == 0) {
    PTX("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared(&full)));
    PTX("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(&empty)),
        "r"(v == WarpSyncThenArrive ? 4 : v == BarSyncThenArrive ? 1 : kReaders));
  }
  spare[thread % kReaders] = zero = 0;
  PTX("fence.proxy.async;" ::);
  __syncthreads();
  auto meetInCluster = [] {
    if (v == ClusterBarrier)
      PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::);
    else
      PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
  };
#pragma unroll 1
  for (int step = 0; step < kSteps; ++step) {
    if (thread >= kReaders) {
      if (thread == kReaders) {
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(&full)), "n"(4 * kWords));
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
            ::"r"(shared(tile)), "l"(in + step * kWords), "n"(4 * kWords), "r"(shared(&full)));
      }
      __syncwarp();
      if (usesBar)
        PTX("bar.sync 1, 160;" ::);
      else if (usesCluster)
        meetInCluster();
      else
        wait(&empty, step & 1);
      continue;
    }
    wait(&full, step & 1);
    uint4 loaded[kLoads];
    uint32_t sum = 0;
    float d[4] = {};
    for (int i = 0; i < kLoads; ++i) {
      uint4 &x = loaded[i];
      PTX("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w) : "r"(shared(&tile[thread][i])));
      sum += x.x + x.y + x.z + x.w;
    }
    if (v == Wgmma)
      PTX("wgmma.fence.sync.aligned;" ::);
    for (uint4 x : loaded) {
      if (v == MmaSync)
        PTX("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%4, %5}, {%0, %1, %2, %3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w));
      if (v == Wgmma)
        PTX("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "l"(shared(spare) >> 4 | 8ull << 16 | 16ull << 32));
    }
    if (v == Wgmma)
      PTX("wgmma.commit_group.sync.aligned;" ::);
    uint32_t shuffled = v == ShuffleOfSum ? __shfl_xor_sync(~0u, sum, 1) : 0;
    if (v == SumStored || v == LastLoadStored || v == FirstLoadStored)
      sink[own] = v == SumStored ? sum : loaded[v == LastLoadStored ? kLoads - 1 : 0].x;
    if (v == SumStoredInShared || v == UnrelatedStore)
      PTX("st.shared.u32 [%0], %1;" ::"r"(shared(&spare[thread])), "r"(v == UnrelatedStore ? step : sum));
    if (v == BranchOnSum && sum == 12345)
      __trap();
    if (v == MemoryFence)
      PTX("fence.acq_rel.cta;" ::);
    if (v == ProxyFence)
      PTX("fence.proxy.async.shared::cta;" ::);
    if (v == WarpSyncThenArrive)
      __syncwarp();
    if (v == BarSyncThenArrive)
      PTX("bar.sync 2, 128;" ::);

    if (v == BarSync)
      PTX("bar.sync 1, 160;" ::);
    else if (v == BarArrive)
      PTX("bar.arrive 1, 160;" ::);
    else if (usesCluster)
      meetInCluster();
    else if (v == RemoteArrive)
      PTX("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, 0; mbarrier.arrive.shared::cluster.b64 _, [a]; }" ::"r"(shared(&empty)));
    else if (v == WarpSyncThenArrive ? thread % 32 == 0 : v != BarSyncThenArrive || thread == 0)
      PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(&empty)));

    if (v == Wgmma)
      PTX("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) :);
    // Only now is the key known, so ptxas cannot move this use ahead of the release.
    uint32_t key, late = 0;
    PTX("ld.volatile.shared.u32 %0, [%1];" : "=r"(key) : "r"(shared(&zero)));
    for (uint4 x : loaded)
      late += (x.x ^ key) + (x.y ^ key) + (x.z ^ key) + (x.w ^ key);
    out[step * kBlocks * kReaders + own] = late;
    if (v == MmaSync || v == Wgmma || v == ShuffleOfSum)
      sink[own] = shuffled + d[0] + d[1] + d[2] + d[3];
  }
}

template <int... vs> void measure(std::integer_sequence<int, vs...>) {
  constexpr size_t kSums = size_t(kSteps) * kBlocks * kReaders;
  std::vector<uint32_t> host(kSums);
  uint32_t *in, *out, *sink;
  cudaMalloc(&in, 4 * kSteps * kWords);
  cudaMalloc(&out, 4 * kSums);
  cudaMalloc(&sink, 4 * kBlocks * kReaders);
  for (int i = 0; i < kSteps * kWords; ++i)
    host[i] = i / kWords;
  cudaMemcpy(in, host.data(), 4 * kSteps * kWords, cudaMemcpyHostToDevice);
  int variant = 0;
  for (auto kernel : {sumRows<Variant(vs)>...}) {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {1, 1, 1};
    cudaLaunchConfig_t config{kBlocks, kReaders + 32, 0, nullptr, &cluster, 1};
    size_t wrong = 0;
    for (int launch = 0; launch < kLaunches; ++launch) {
      cudaLaunchKernelEx(&config, kernel, in, out, sink);
      if (cudaError_t error = cudaMemcpy(host.data(), out, 4 * kSums, cudaMemcpyDeviceToHost))
        return void(printf("%s: %s\n", kNames[variant], cudaGetErrorString(error)));
      for (size_t i = 0; i < kSums; ++i)
        wrong += host[i] != i / (kBlocks * kReaders) * kLoads * 4;
    }
    printf("%-24s%10zu wrong of %zu\n", kNames[variant++], wrong, kLaunches * kSums);
  }
}

int main() { measure(std::make_integer_sequence<int, kVariants>()); }
