/*===- Kopt.h - kopt's C API --------------------------------------*- C -*-===*\
|*                                                                            *|
|* No function aborts on bad input, and all are safe to call from several     *|
|* threads, each with its own handles. A KoptBytes that a handle returns is   *|
|* valid until the handle is destroyed, and is followed by a NUL.             *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef KOPT_C_KOPT_H
#define KOPT_C_KOPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KOPT_API __attribute__((visibility("default")))

/* NOLINTBEGIN(modernize-use-using) */
typedef struct KoptOptions KoptOptions;
typedef struct KoptResult KoptResult;
typedef struct KoptPacking KoptPacking;
typedef struct KoptRequirements KoptRequirements;

typedef struct KoptBytes {
  const char *data;
  size_t size;
} KoptBytes;
/* NOLINTEND(modernize-use-using) */

KOPT_API const char *koptVersion(void);

/* Registration. `registry` is the `ptr` of an MlirDialectRegistry. It must come
 * from the same MLIR that kopt is linked with, so use the static libraries. The
 * shared library contains its own MLIR, and takes modules as text. */
KOPT_API void koptRegisterDialects(void *registry);
KOPT_API void koptRegisterPasses(void);

/* Options have their command-line names, without the leading dashes. A flag's
 * value may be NULL. For a bad option, koptOptionsSet returns false, and every
 * later call with these options fails with a finding about it. */
KOPT_API KoptOptions *koptOptionsCreate(void);
KOPT_API bool koptOptionsSet(KoptOptions *options, const char *name,
                             const char *value);
/* Whether the option is a flag, which takes no value. The prefix `no-` turns a
 * flag off. */
KOPT_API bool koptOptionIsFlag(const char *name);
/* Supplies the caller's memory for an array argument. A run reads and writes it
 * in place, and a check only reads it. `which` selects the argument as in the
 * option `arg`, which gives the array's type and shape. `data` points to the
 * first element. */
KOPT_API void koptOptionsSetArray(KoptOptions *options, const char *which,
                                  void *data, size_t bytes, bool isWritable);
/* `report` is called periodically during a check or a run, by one thread at a
 * time. */
KOPT_API void koptOptionsSetProgress(KoptOptions *options,
                                     void (*report)(void *context, size_t done,
                                                    size_t total),
                                     void *context);
/* Cancels every current and future call that uses these options. Each such call
 * kills its ptxas, and returns status 2 at the end of its current stage. Any
 * thread may call this. */
KOPT_API void koptOptionsCancel(KoptOptions *options);
KOPT_API void koptOptionsDestroy(KoptOptions *options);

/* These never return NULL. `name` is the input's file name in source locations,
 * and `options` may be NULL. */
KOPT_API KoptResult *koptCompile(KoptBytes input, const char *name,
                                 const KoptOptions *options);
KOPT_API KoptResult *koptCheck(KoptBytes input, const char *name,
                               const KoptOptions *options);
KOPT_API KoptResult *koptCheckPaths(const char *const *paths, size_t count,
                                    const KoptOptions *options);
/* Checks another toolchain's cubin against its PTX, without running ptxas and
 * without making up launches for the synchronisation check. The report can be
 * passed to koptCheckLaunch and koptRunLaunch. */
KOPT_API KoptResult *koptCheckAssembled(KoptBytes cubin, KoptBytes ptx,
                                        const char *name,
                                        const KoptOptions *options);
/* Runs the synchronisation check again on the kernels in a compilation's JSON
 * report, for the launch in the options. It does not run ptxas. */
KOPT_API KoptResult *koptCheckLaunch(KoptBytes report, KoptBytes ptx,
                                     const KoptOptions *options);
/* Executes the launch in the options on the CPU. The output is what `kopt run`
 * would print before its table. If the status is not 0, no array has
 * changed. */
KOPT_API KoptResult *koptRun(KoptBytes input, const char *name,
                             const KoptOptions *options);
/* Like koptRun, for a kernel in a compilation's JSON report. It does not run
 * ptxas. */
KOPT_API KoptResult *koptRunLaunch(KoptBytes report, KoptBytes ptx,
                                   const KoptOptions *options);

/* Verifies one `kopt.smem.alloc` of this MLIR type. The output is a JSON object
 * with its size and alignment, and the offset and type of each member. The
 * attributes are a dictionary in MLIR's syntax, or NULL. */
KOPT_API KoptResult *koptLayOut(const char *type, const char *attributes);

/* The output is a JSON object with the target's `sm`, its `multiprocessors`,
 * and its limits on threads, registers and shared memory. */
KOPT_API KoptResult *koptDescribeArch(const char *arch);

/* The exit status that the command would have: 0, 1 or 2. */
KOPT_API int koptResultStatus(const KoptResult *result);
/* These three are empty unless the status is 0, except that a failed run still
 * has its output. */
KOPT_API KoptBytes koptResultOutput(const KoptResult *result);
KOPT_API KoptBytes koptResultCubin(const KoptResult *result);
KOPT_API KoptBytes koptResultPtx(const KoptResult *result);
/* `format` is "json", "table", "diagnostics", "html" or "sarif". For any other
 * format the result is empty. */
KOPT_API KoptBytes koptResultReport(KoptResult *result, const char *format);
/* A result that holds a stored JSON report, or the error in reading it. */
KOPT_API KoptResult *koptResultFromJson(KoptBytes json);
KOPT_API void koptResultDestroy(KoptResult *result);

/* The `kopt.require` conditions of one kernel, for a host that launches it.
 * Returns NULL if the PTX cannot be read, or has no such kernel. */
KOPT_API KoptRequirements *koptRequirementsCreate(KoptBytes ptx,
                                                  const char *kernel);
/* Returns the message of a requirement that the launch breaks, or NULL if it
 * breaks none. `grid`, `block` and `parameters` are as for cuLaunchKernel. A
 * requirement that reads memory never fails. */
KOPT_API const char *koptRequirementsFindBroken(KoptRequirements *requirements,
                                                const unsigned grid[3],
                                                const unsigned block[3],
                                                const void *const *parameters);
/* Whether any requirement depends on the PTX parameter at `position`. */
KOPT_API bool koptRequirementsRead(const KoptRequirements *requirements,
                                   size_t position);
KOPT_API void koptRequirementsDestroy(KoptRequirements *requirements);

/* Packing. Two buffers conflict if their half-open lifetimes overlap, or if
 * koptPackingAddConflict says so. */
KOPT_API KoptPacking *koptPackingCreate(void);
/* Returns the buffer's index. */
KOPT_API size_t koptPackingAddBuffer(KoptPacking *packing, uint64_t size,
                                     uint64_t alignment, int64_t start,
                                     int64_t end);
/* False if either index is out of range. */
KOPT_API bool koptPackingAddConflict(KoptPacking *packing, size_t first,
                                     size_t second);
/* Pass UINT64_MAX as `capacity` for no limit, and 1 as `effort` for the
 * default. Returns NULL on success, and otherwise an error message. */
KOPT_API const char *koptPackingSolve(KoptPacking *packing, uint64_t capacity,
                                      double effort);
KOPT_API uint64_t koptPackingOffset(const KoptPacking *packing, size_t index);
KOPT_API uint64_t koptPackingSize(const KoptPacking *packing);
KOPT_API bool koptPackingIsOptimal(const KoptPacking *packing);
KOPT_API void koptPackingDestroy(KoptPacking *packing);

/* The `main` functions of the `kopt` and `kopt-ptxas` commands. Each expects to
 * have the process to itself. */
KOPT_API int koptMain(int argc, char **argv);
KOPT_API int koptPtxasMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif /* KOPT_C_KOPT_H */
