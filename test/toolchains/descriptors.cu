// Prints what CUTLASS computes for each call that test_descriptors.py lists.

#include <cute/tensor.hpp>

#include <cute/atom/mma_traits_sm100.hpp>

#include <cinttypes>
#include <cstdio>

using namespace cute;

constexpr UMMA::Major majorOf(bool isTransposed) {
  return isTransposed ? UMMA::Major::MN : UMMA::Major::K;
}

template <typename A, typename B, int M, int N, bool TransposesA, bool TransposesB>
void printInstruction() {
  std::printf("=%" PRIu32 "\n",
              uint32_t(UMMA::make_instr_desc<A, B, float, M, N, majorOf(TransposesA),
                                             majorOf(TransposesB)>()));
}

/// One descriptor for each 32 bytes of depth. On the host, every address is 0.
template <typename T, int Across, int Depth, int Swizzle, bool IsTransposed>
void printTile() {
  using Atoms = conditional_t<
      IsTransposed,
      tuple<UMMA::Layout_MN_SW32_Atom<T>, UMMA::Layout_MN_SW64_Atom<T>, UMMA::Layout_MN_SW128_Atom<T>>,
      tuple<UMMA::Layout_K_SW32_Atom<T>, UMMA::Layout_K_SW64_Atom<T>, UMMA::Layout_K_SW128_Atom<T>>>;
  // The rows of a chunk come first, as TMA writes a box.
  using Order = conditional_t<IsTransposed, Step<_2, _1>, Step<_1, _2>>;
  constexpr int kStep = 32 / sizeof(T);
  auto layout = UMMA::tile_to_mma_shape(
      tuple_element_t<Swizzle / 64, Atoms>(),
      Shape<Shape<Int<Across>, Int<kStep>>, _1, Int<Depth / kStep>>(), Order());
  auto steps = make_tensor<UMMA::smem_desc<majorOf(IsTransposed)>>(
      make_tensor(make_smem_ptr<T>(nullptr), layout));
  std::printf("=");
  for (int step = 0; step < Depth / kStep; ++step)
    std::printf(" %" PRIu64, uint64_t(steps(0, 0, step)));
  std::printf("\n");
}

int main() {
#include "calls.inc"
}
