/*===- cute_runtime.c - Intercepts calls to CuTe DSL's runtime ------------===*\
|*                                                                            *|
|* CuTe DSL's host code calls CUDA through functions with these names, which  *|
|* it finds in the libraries of CUTE_DSL_LIBS. Each one here forwards to the  *|
|* function that kopt's Python package has put into its slot.                 *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* A range of bytes in the launch's parameter at `position`. */
struct Piece {
  int position, offset, bytes;
};

/* The FNV-1a hash of the pieces, of which the last must be empty. In Python it
 * would take longer than the launch. */
EXPORTED uint64_t koptHashParameters(const uint8_t *const *parameters,
                                     const struct Piece *piece) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; piece->bytes; ++piece)
    for (int index = 0; index < piece->bytes; ++index)
      hash = (hash ^ parameters[piece->position][piece->offset + index]) *
             0x100000001b3;
  return hash;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming)
 */
#define FORWARD(name, parameters, arguments)                                   \
  EXPORTED int(*slot##name) parameters;                                        \
  EXPORTED int name parameters { return slot##name arguments; }

FORWARD(_cudaGetDevice, (int *device), (device))
FORWARD(_cudaSetDevice, (int device), (device))
FORWARD(_cudaDeviceGetAttribute, (int *value, int attribute, int device),
        (value, attribute, device))
FORWARD(_cudaLibraryLoadData,
        (void **library, const void *code, void *jitOptions, void *jitValues,
         unsigned jitCount, void *options, void *values, unsigned count),
        (library, code, jitOptions, jitValues, jitCount, options, values,
         count))
FORWARD(_cudaLibraryGetKernel, (void **kernel, void *library, const char *name),
        (kernel, library, name))
FORWARD(_cuKernelGetAttribute,
        (int *value, int attribute, void *kernel, int device),
        (value, attribute, kernel, device))
FORWARD(_cudaFuncSetAttribute, (void *kernel, int attribute, int value),
        (kernel, attribute, value))
FORWARD(_cudaKernelSetAttributeForDevice,
        (void *kernel, int attribute, int value, int device),
        (kernel, attribute, value, device))
FORWARD(_cudaOccupancyMaxActiveBlocksPerMultiprocessor,
        (int *blocks, void *kernel, int threads, size_t smemBytes),
        (blocks, kernel, threads, smemBytes))
FORWARD(_cudaLaunchKernel,
        (void *kernel, unsigned gridX, unsigned gridY, unsigned gridZ,
         unsigned blockX, unsigned blockY, unsigned blockZ, void **parameters,
         size_t smemBytes, void *stream),
        (kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, parameters,
         smemBytes, stream))
FORWARD(_cudaLaunchKernelEx,
        (const void *config, void *kernel, void **parameters),
        (config, kernel, parameters))
FORWARD(cuda_dialect_init_library_once,
        (void **library, void *load, void *prepare, void *onError),
        (library, load, prepare, onError))
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming)
 */
