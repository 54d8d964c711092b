//===- PtxasLogTest.cpp - No figure comes from another kernel's lines -----===//

#include "Binary/PtxasLog.h"

#include <gtest/gtest.h>

using namespace kopt;

static std::string kernelLines(const std::string &name,
                               const std::string &usage) {
  return "ptxas info    : Compiling entry function '" + name +
         "' for 'sm_90a'\n"
         "ptxas info    : Function properties for " +
         name +
         "\n"
         "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
         "ptxas info    : Used " +
         usage + "\n";
}

TEST(PtxasLog, AnOmittedZeroIsNotANeighboursFigure) {
  PtxasRun run =
      parsePtxasLog(kernelLines("staged", "12 registers, 128 bytes smem") +
                    kernelLines("plain", "8 registers"));
  EXPECT_EQ(run.findKernel("staged")->smemBytes, 128u);
  EXPECT_EQ(run.findKernel("plain")->smemBytes, 0u);
  EXPECT_EQ(run.findKernel("plain")->registers, 8u);
}

TEST(PtxasLog, ACalleesSpillsGoToItsCaller) {
  PtxasRun run = parsePtxasLog(
      kernelLines("caller", "40 registers, 184 bytes cumulative stack size") +
      "ptxas info    : Function properties for helper\n"
      "    0 bytes stack frame, 180 bytes spill stores, 176 bytes spill "
      "loads\n" +
      kernelLines("next", "8 registers"));
  EXPECT_EQ(run.findKernel("caller")->spillStoreBytes, 180u);
  EXPECT_EQ(run.findKernel("caller")->stackBytes, 184u);
  EXPECT_EQ(run.findKernel("next")->spillStoreBytes, 0u);
}

TEST(PtxasLog, AbsentLinesLeaveAbsentFigures) {
  PtxasRun run = parsePtxasLog(
      "ptxas info    : Compiling entry function 'cut' for 'sm_90a'\n");
  EXPECT_FALSE(run.kernels.front().registers || run.kernels.front().smemBytes ||
               run.kernels.front().spillLoadBytes);
}

TEST(PtxasLog, OneCodeHasTwoMeanings) {
  PtxasRun run = parsePtxasLog(
      "ptxas info    : (C7519) warpgroup.arrive is injected in around line 9 "
      "by compiler to allow use of registers in GMMA in function 'old'\n"
      "ptxas info    : (C7519) Potential Performance Loss: wgmma.mma_async "
      "instructions are serialized due to program dependence on "
      "compiler-inserted WG.AR in divergent path in the function 'new' in line "
      "4\n");
  EXPECT_EQ(run.messages[0].known->rule, Rule::PtxasNote);
  EXPECT_EQ(run.messages[1].known->rule, Rule::WgmmaSerialized);
  EXPECT_EQ(run.messages[1].function, "new");
  EXPECT_EQ(run.messages[1].ptxLine, 4u);
}
