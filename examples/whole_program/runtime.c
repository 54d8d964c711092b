// The runtime functions that this example's lowered host code calls. A build of
// MLIR with its CUDA runner has the full set, in libmlir_cuda_runtime.

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult status, const char *call) {
  const char *name = "an unknown error";
  if (status == CUDA_SUCCESS)
    return;
  cuGetErrorName(status, &name);
  fprintf(stderr, "%s failed with %s\n", call, name);
  exit(2);
}
#define CHECK(call) check(call, #call)

// The program's constructor calls this before anything else.
CUmodule mgpuModuleLoad(const void *cubin, int64_t bytes) {
  CUcontext context = NULL;
  CUmodule module = NULL;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, cubin));
  return module;
}

// The driver may have shut down by the time of the program's destructor.
void mgpuModuleUnload(CUmodule module) {}

CUfunction mgpuModuleGetFunction(CUmodule module, const char *name) {
  CUfunction kernel = NULL;
  CHECK(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

void mgpuLaunchKernel(CUfunction kernel, int64_t gridX, int64_t gridY,
                      int64_t gridZ, int64_t blockX, int64_t blockY,
                      int64_t blockZ, int32_t sharedBytes, CUstream stream,
                      void **arguments, void **extra, int64_t count) {
  CHECK(cuFuncSetAttribute(
      kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, sharedBytes));
  CHECK(cuLaunchKernel(kernel, gridX, gridY, gridZ, blockX, blockY, blockZ,
                       sharedBytes, stream, arguments, extra));
}

// Everything runs in order, on the default stream.
CUstream mgpuStreamCreate(void) { return NULL; }
void mgpuStreamDestroy(CUstream stream) {}
void mgpuStreamSynchronize(CUstream stream) {
  CHECK(cuStreamSynchronize(stream));
}

CUdeviceptr mgpuMemAlloc(uint64_t bytes, CUstream stream, int8_t isManaged) {
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, bytes));
  return address;
}

void mgpuMemcpy(CUdeviceptr to, CUdeviceptr from, uint64_t bytes,
                CUstream stream) {
  CHECK(cuMemcpyAsync(to, from, bytes, stream));
}

struct Matrix {
  void *allocated, *data;
  int64_t offset, sizes[2], strides[2];
};

// MLIR lists sizes as rows then columns, and the driver as columns then rows.
CUdeviceptr mgpuTensorMapEncodeTiledMemref(int64_t rank,
                                           const struct Matrix *matrix,
                                           int64_t type, int64_t interleave,
                                           int64_t swizzle, int64_t promotion,
                                           int64_t fill, const int64_t *box) {
  if (rank != 2 || type != CU_TENSOR_MAP_DATA_TYPE_FLOAT32)
    check(CUDA_ERROR_NOT_SUPPORTED, "a map of anything but a matrix of f32");
  const cuuint64_t sizes[] = {matrix->sizes[1], matrix->sizes[0]},
                   pitch = matrix->strides[0] * sizeof(float);
  const cuuint32_t extents[] = {box[1], box[0]}, steps[] = {1, 1};
  CUtensorMap map;
  CHECK(cuTensorMapEncodeTiled(
      &map, type, rank, (float *)matrix->data + matrix->offset, sizes, &pitch,
      extents, steps, interleave, swizzle, promotion, fill));
  CUdeviceptr copy = mgpuMemAlloc(sizeof map, NULL, 0);
  CHECK(cuMemcpyHtoD(copy, &map, sizeof map));
  return copy;
}
