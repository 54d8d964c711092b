// A Blackwell GEMM from CUTLASS's builders, and the launch that CUTLASS would
// make of it. run_cutlass.py defines the names in capitals.

#include <cutlass/cutlass.h>

#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/util/packed_stride.hpp>

using namespace cute;
using namespace cutlass;
using layout::ColumnMajor, layout::RowMajor;

#if SCALED
using Cores = arch::OpClassBlockScaledTensorOp;
#else
using Cores = arch::OpClassTensorOp;
#endif
using Epilogue = epilogue::collective::CollectiveBuilder<
    arch::Sm100, Cores, Shape<TILE>, Shape<CLUSTER>,
    epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor, 4,
    float, RowMajor, 4, epilogue::EPILOGUE>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    arch::Sm100, Cores, ELEMENT, LAYOUT_A, 32, ELEMENT, LAYOUT_B, 32, float,
    Shape<TILE>, Shape<CLUSTER>,
    cutlass::gemm::collective::StageCountAutoCarveout<sizeof(
        Epilogue::SharedStorage)>,
    cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
using Whole = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>,
                                                    Mainloop, Epilogue>;

/// In place of the driver's encoding, which needs a GPU.
struct MapRequest {
  char mark[8] = "request";
  uint64_t address, type, rank, swizzle;
  uint32_t sizes[5], strides[5], box[5];
};

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type,
                                cuuint32_t rank, void *address,
                                const cuuint64_t *sizes,
                                const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *,
                                CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  auto *request = new (map) MapRequest{
      "request", uint64_t(address), uint64_t(type), rank, uint64_t(swizzle)};
  std::copy_n(sizes, rank, request->sizes);
  std::copy_n(strides, rank - 1, request->strides + 1);
  std::copy_n(box, rank, request->box);
  return CUDA_SUCCESS;
}

template <typename Pointer> static void pointAt(Pointer &pointer, int array) {
  pointer = reinterpret_cast<Pointer>(uint64_t(array + 1) << 40);
}

/// The arrays are A, B, D and the two of scales. `launch` receives the grid,
/// the threads, the shared bytes and the bytes of `parameter`.
extern "C" void *describe(int m, int n, int k, void *parameter,
                          uint64_t *launch) {
  Whole::Arguments given{cutlass::gemm::GemmUniversalMode::kGemm,
                          {m, n, k, 1}};
  pointAt(given.mainloop.ptr_A, 0);
  pointAt(given.mainloop.ptr_B, 1);
  pointAt(given.epilogue.ptr_D, 2);
  given.mainloop.dA = make_cute_packed_stride(Whole::StrideA{}, {m, k, 1});
  given.mainloop.dB = make_cute_packed_stride(Whole::StrideB{}, {n, k, 1});
  given.epilogue.dD = make_cute_packed_stride(Whole::StrideD{}, {m, n, 1});
#if SCALED
  using Scales = Mainloop::Sm1xxBlkScaledConfig;
  pointAt(given.mainloop.ptr_SFA, 3);
  pointAt(given.mainloop.ptr_SFB, 4);
  given.mainloop.layout_SFA = Scales::tile_atom_to_shape_SFA(given.problem_shape);
  given.mainloop.layout_SFB = Scales::tile_atom_to_shape_SFB(given.problem_shape);
#endif
  given.hw_info.sm_count = 148;
  Whole::Params params = Whole::to_underlying_arguments(given, nullptr);
  std::memcpy(parameter, &params, sizeof(params));
  dim3 grid = Whole::get_grid_shape(params);
  for (uint64_t figure : std::initializer_list<uint64_t>{
           grid.x, grid.y, grid.z, Whole::MaxThreadsPerBlock,
           Whole::SharedStorageSize, sizeof(params)})
    *launch++ = figure;
  return reinterpret_cast<void *>(device_kernel<Whole>);
}
