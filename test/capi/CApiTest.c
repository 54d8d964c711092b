/*===- CApiTest.c - The C API, used from C --------------------------------===*/

#include "kopt-c/Kopt.h"

#include <stdio.h>
#include <string.h>

static int failures = 0;

static void expect(bool holds, const char *what, int line) {
  if (!holds)
    fprintf(stderr, "line %d: %s\n", line, what);
  failures += !holds;
}
#define EXPECT(condition) expect(condition, #condition, __LINE__)

static bool has(KoptBytes bytes, const char *text) {
  return strstr(bytes.data, text) != NULL;
}

static KoptBytes bytesOf(const char *text) {
  return (KoptBytes){text, strlen(text)};
}

static const char kSource[] = "gpu.module @m {\n"
                              "  gpu.func @k() kernel {\n"
                              "    kopt.warp_specialize\n"
                              "    role warpgroups 1 registers 40 {}\n"
                              "    role warpgroups 2 registers 232 {}\n"
                              "    gpu.return\n"
                              "  }\n"
                              "}\n";

static void compilesAndChecks(void) {
  KoptOptions *options = koptOptionsCreate();
  EXPECT(koptOptionsSet(options, "arch", "sm_90a"));
  EXPECT(koptOptionsSet(options, "no-cache", NULL));
  KoptResult *compiled = koptCompile(bytesOf(kSource), "k.mlir", options);
  EXPECT(koptResultStatus(compiled) == 0);
  EXPECT(has(koptResultPtx(compiled), "setmaxnreg.inc"));

  KoptResult *checked = koptCheck(koptResultCubin(compiled), "k.cubin", NULL);
  EXPECT(has(koptResultReport(checked, "json"), "\"status\": \"kept\""));
  KoptResult *stored = koptResultFromJson(koptResultReport(checked, "json"));
  EXPECT(has(koptResultReport(stored, "table"), "168 at entry"));

  KoptResult *paired = koptCheckAssembled(koptResultCubin(compiled),
                                          koptResultPtx(compiled), "k", NULL);
  EXPECT(has(koptResultReport(paired, "json"), "\"pool\": \"safe\""));
  EXPECT(has(koptResultReport(paired, "json"), "\"launch_count\": 0"));
  KoptResult *unpaired = koptCheckAssembled(
      koptResultCubin(compiled),
      bytesOf(".version 8.0 .target sm_90a .entry other() {}"), "k", NULL);
  EXPECT(has(koptResultReport(unpaired, "diagnostics"),
             "not assembled from this PTX"));
  koptResultDestroy(unpaired);
  koptResultDestroy(paired);

  EXPECT(koptOptionsSet(options, "relocatable", NULL));
  KoptResult *dropped = koptCompile(bytesOf(kSource), "k.mlir", options);
  EXPECT(koptResultStatus(dropped) == 1);
  EXPECT(koptResultCubin(dropped).size == 0);
  EXPECT(has(koptResultReport(dropped, "diagnostics"), "k.mlir:3:5: error"));

  koptResultDestroy(dropped);
  koptResultDestroy(stored);
  koptResultDestroy(checked);
  koptResultDestroy(compiled);
  koptOptionsDestroy(options);
}

static void refusesBadOptions(void) {
  KoptOptions *options = koptOptionsCreate();
  EXPECT(!koptOptionsSet(options, "arhc", "sm_90a"));
  KoptResult *result = koptCompile(bytesOf(kSource), NULL, options);
  EXPECT(koptResultStatus(result) == 2);
  EXPECT(has(koptResultReport(result, "diagnostics"), "did you mean '--arch'"));
  koptResultDestroy(result);
  koptOptionsDestroy(options);
}

static void describesTargets(void) {
  KoptResult *hopper = koptDescribeArch("sm_90"),
             *none = koptDescribeArch("sm_91");
  EXPECT(has(koptResultOutput(hopper), "\"multiprocessors\":132"));
  EXPECT(koptResultStatus(none) == 2);
  koptResultDestroy(none);
  koptResultDestroy(hopper);
}

static void packs(void) {
  KoptPacking *packing = koptPackingCreate();
  size_t early = koptPackingAddBuffer(packing, 100, 4, 0, 1);
  size_t late = koptPackingAddBuffer(packing, 60, 64, 1, 2);
  EXPECT(koptPackingSolve(packing, UINT64_MAX, 1) == NULL);
  EXPECT(koptPackingSize(packing) == 100 && koptPackingIsOptimal(packing));

  EXPECT(koptPackingAddConflict(packing, early, late));
  EXPECT(koptPackingSolve(packing, UINT64_MAX, 1) == NULL);
  EXPECT(koptPackingOffset(packing, late) == 0 &&
         koptPackingOffset(packing, early) == 60);

  koptPackingAddBuffer(packing, 1, 3, 0, 1);
  EXPECT(koptPackingSolve(packing, UINT64_MAX, 1) != NULL);
  koptPackingDestroy(packing);
}

static void findsBrokenRequirements(void) {
  const char *ptx =
      ".version 8.4\n.target sm_90a\n.entry k(.param .u32 a, .param .u32 n) {\n"
      ".reg .b32 x, y; .reg .pred p, kopt_require;\n"
      "ld.param.u32 x, [n]; mov.u32 y, %ctaid.x; setp.lt.u32 p, y, x;\n"
      "mov.pred kopt_require, p; // each block has a row\n}";
  EXPECT(!koptRequirementsCreate(bytesOf(ptx), "other"));
  KoptRequirements *requirements = koptRequirementsCreate(bytesOf(ptx), "k");
  EXPECT(!koptRequirementsRead(requirements, 0) &&
         koptRequirementsRead(requirements, 1));
  unsigned rows = 4, grid[] = {4, 1, 1}, block[] = {32, 1, 1};
  const void *parameters[] = {&rows, &rows};
  EXPECT(!koptRequirementsFindBroken(requirements, grid, block, parameters));
  grid[0] = 5;
  const char *broken =
      koptRequirementsFindBroken(requirements, grid, block, parameters);
  EXPECT(broken && strcmp(broken, "each block has a row") == 0);
  koptRequirementsDestroy(requirements);
}

static void countBlocks(void *context, size_t done, size_t total) {
  if (done == total)
    *(size_t *)context = done;
}

static void runs(void) {
  KoptBytes source =
      bytesOf("gpu.module @m { gpu.func @k(%out: memref<4xindex>) kernel {\n"
              "  %block = gpu.block_id x\n"
              "  %old = memref.load %out[%block] : memref<4xindex>\n"
              "  %new = arith.muli %old, %block : index\n"
              "  memref.store %new, %out[%block] : memref<4xindex>\n"
              "  gpu.return\n}}");
  int64_t out[] = {5, 5, 5, 5};
  size_t blocks = 0;
  KoptOptions *options = koptOptionsCreate();
  koptOptionsSet(options, "arch", "sm_90a");
  koptOptionsSet(options, "block", "1");
  KoptResult *compiled = koptCompile(source, "k.mlir", options);
  koptOptionsSet(options, "grid", "4");
  koptOptionsSet(options, "arg", "0=i64[4]");
  koptOptionsSet(options, "print", "0");
  koptOptionsSetArray(options, "0", out, sizeof(out), true);
  koptOptionsSetProgress(options, countBlocks, &blocks);
  KoptResult *whole = koptRun(source, "k.mlir", options);
  EXPECT(has(koptResultOutput(whole), "0 5 10 15") && out[3] == 15);
  EXPECT(blocks == 4);

  koptOptionsSet(options, "grid", "5");
  KoptResult *tooMany = koptRunLaunch(koptResultReport(compiled, "json"),
                                      koptResultPtx(compiled), options);
  EXPECT(has(koptResultReport(tooMany, "diagnostics"), "global-out-of-bounds"));
  EXPECT(koptResultStatus(tooMany) == 1 && out[3] == 15);

  koptResultDestroy(tooMany);
  koptResultDestroy(whole);
  koptResultDestroy(compiled);
  koptOptionsDestroy(options);
}

int main(void) {
  koptRegisterPasses();
  compilesAndChecks();
  refusesBadOptions();
  runs();
  describesTargets();
  packs();
  findsBrokenRequirements();
  return failures != 0;
}
