// One warp-specialised GEMM, from CUTLASS's builders.
#include <cutlass/cutlass.h>
#include <cutlass/device_kernel.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

namespace gemm = cutlass::gemm;
namespace epilogue = cutlass::epilogue;
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Hopper = cutlass::arch::Sm90;
using TensorCores = cutlass::arch::OpClassTensorOp;
using Tile = cute::Shape<cute::_128, cute::_128, cute::_64>;
using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;

using Output = epilogue::collective::CollectiveBuilder<
    Hopper, TensorCores, Tile, Cluster, epilogue::collective::EpilogueTileAuto, float, float, Half,
    Rows, 8, Half, Rows, 8, epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
using Product = gemm::collective::CollectiveBuilder<
    Hopper, TensorCores, Half, Rows, 8, Half, Columns, 8, float, Tile, Cluster,
    gemm::collective::StageCount<4>, gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using Kernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Product, Output>;

void *kernelAddress() { return reinterpret_cast<void *>(cutlass::device_kernel<Kernel>); }
