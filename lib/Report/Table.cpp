//===- Table.cpp - The kernels of a report, for a terminal ----------------===//

#include "Report/Table.h"

#include "Report/Names.h"
#include "Report/Summary.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

using namespace kopt;
using namespace llvm;

/// With more kernels than this, each gets one row.
static constexpr size_t kMostKernelsInDetail = 4;

template <typename T>
static std::string formatOrUnknown(const std::optional<T> &value) {
  return value ? utostr(*value) : "?";
}

static std::string describeSetmaxnreg(const SetmaxnregReport &setmaxnreg) {
  std::string text = nameOf(setmaxnreg.status).str();
  if (setmaxnreg.sass && !setmaxnreg.sass->empty())
    text += " (" + joinChanges(*setmaxnreg.sass) + ")";
  if (setmaxnreg.pool)
    text += setmaxnreg.pool == PoolVerdict::Safe
                ? ", fits the pool"
                : ", pool " + nameOf(*setmaxnreg.pool).str();
  return text;
}

std::string kopt::summarise(const SyncReport &sync) {
  if (sync.verdict != SyncVerdict::Safe)
    return nameOf(sync.verdict).str();
  // A report from version 0.1.0 has `launches` but no `launchCount`.
  size_t count = std::max<size_t>(sync.launchCount, sync.launches.size());
  if (sync.anyLaunch)
    return "safe on any launch";
  if (sync.blocksChecked && sync.blocksChecked < sync.blocksInGrid)
    return formatv("no fault in {0} of {1} blocks", *sync.blocksChecked,
                   *sync.blocksInGrid);
  return formatv("no fault in {0} launch{1}", count, count == 1 ? "" : "es");
}

static void describeSync(const KernelReport &kernel,
                         std::vector<std::pair<StringRef, std::string>> &rows) {
  constexpr size_t kMostLaunches = 3;
  if (!kernel.sync) {
    rows.emplace_back("sync", "not checked, as there is no PTX");
    return;
  }
  const SyncReport &sync = *kernel.sync;
  bool isUnknown = sync.verdict == SyncVerdict::Unknown;
  rows.emplace_back("sync",
                    summarise(sync) + (isUnknown ? ": " + sync.reason : "") +
                        (sync.hangFree ? "; cannot hang on any launch" : ""));
  auto addEach = [&](StringRef label, ArrayRef<std::string> texts) {
    for (const std::string &text : texts)
      rows.emplace_back(label, text);
  };
  addEach("  the kernel", sync.preconditions);
  if (!isUnknown && !sync.reason.empty())
    rows.emplace_back("  unknown", sync.reason);
  addEach(
      sync.verdict == SyncVerdict::Conditional ? "  no fault in" : "  launch",
      ArrayRef(sync.launches).take_front(sync.anyLaunch ? 0 : kMostLaunches));
  addEach("  assumes", sync.assumes);
  addEach("  not checked", sync.notChecked);
  for (const Requirement &requirement : kernel.requirements)
    rows.emplace_back("requires", requirement.message);
  if (!kernel.bankConflicts || kernel.bankConflicts->empty())
    return;
  size_t count = kernel.bankConflicts->size();
  const BankConflict &worst = *max_element(
      *kernel.bankConflicts, [](auto &a, auto &b) { return a.ways < b.ways; });
  rows.emplace_back("bank conflicts",
                    formatv("{0} access{1}, the worst {2}-way at {3}", count,
                            count == 1 ? "" : "es", worst.ways,
                            worst.location.str()));
}

static std::string describeTrial(const SplitTrial &trial) {
  std::string outcome = trial.refusal.empty() ? "refused by ptxas"
                                              : "refused with " + trial.refusal;
  if (trial.spillBytes)
    outcome = *trial.spillBytes ? utostr(*trial.spillBytes) + " B of spills"
                                : "no spills";
  return joinNumbers(trial.counts, "/") + ": " + outcome +
         (trial.serialized ? ", wgmma serialized" : "") +
         (trial.chosen ? " (chosen)" : "");
}

std::vector<std::pair<StringRef, std::string>>
kopt::tableRowsOf(const KernelReport &kernel) {
  std::vector<std::pair<StringRef, std::string>> rows;
  std::string block = kernel.block ? joinNumbers(*kernel.block, " x ") : "?";
  if (kernel.blockAssumed)
    block += " (assumed from its upper bound)";
  if (kernel.cluster)
    block += ", in clusters of " + joinNumbers(*kernel.cluster, " x ");
  rows.emplace_back("block", block);
  rows.emplace_back("registers",
                    formatOrUnknown(kernel.registerCount) + " at entry");
  rows.emplace_back("setmaxnreg", describeSetmaxnreg(kernel.setmaxnreg));
  for (const SplitTrial &trial : kernel.setmaxnreg.trials)
    rows.emplace_back("split tried", describeTrial(trial));
  rows.emplace_back("wgmma", nameOf(kernel.wgmma));
  rows.emplace_back("local memory",
                    formatOrUnknown(kernel.localMemorySize) + " B; " +
                        (!kernel.spillStoreBytes && kernel.spillInstructions
                             ? formatOrUnknown(kernel.spillInstructions) +
                                   " spill instructions"
                             : formatv("spills store {0} B and load {1} B",
                                       formatOrUnknown(kernel.spillStoreBytes),
                                       formatOrUnknown(kernel.spillLoadBytes))
                                   .str()));
  rows.emplace_back(
      "shared memory",
      formatv("{0} B static + {1} B dynamic{2}{3}",
              formatOrUnknown(kernel.staticSmemBytes),
              formatOrUnknown(kernel.dynamicSmemBytes),
              kernel.hasRuntimeSmem ? " + what the launch adds" : "",
              kernel.needsSmemOptIn == true
                  ? ", needs the MaxDynamicSharedMemorySize attribute"
                  : ""));
  if (kernel.tmemColumns.value_or(0))
    rows.emplace_back("tensor memory",
                      formatOrUnknown(kernel.tmemColumns) + " columns");
  std::string blocks = formatOrUnknown(kernel.blocksPerSm);
  if (kernel.smemBytesToNextBlock)
    blocks += formatv("; one more with {0} B less shared memory",
                      *kernel.smemBytesToNextBlock);
  rows.emplace_back("blocks per SM", blocks);
  describeSync(kernel, rows);
  return rows;
}

/// Right-aligns every column except the last, which may be long.
static void writeColumns(ArrayRef<std::vector<std::string>> rows,
                         unsigned indent, raw_ostream &os) {
  std::vector<size_t> widths(rows.front().size() - 1);
  for (const auto &row : rows)
    for (auto [width, cell] : zip_first(widths, row))
      width = std::max(width, cell.size());
  for (const auto &row : rows) {
    os.indent(indent);
    for (auto [width, cell] : zip_first(widths, row))
      os << right_justify(printable(cell), width) << "  ";
    os << printable(row.back()) << "\n";
  }
}

static void writeBuffers(const std::optional<std::vector<SmemBuffer>> &buffers,
                         StringRef unit, raw_ostream &os) {
  if (!buffers || buffers->empty())
    return;
  std::vector<std::vector<std::string>> rows{
      {"offset", unit.str(), "align", "buffer"}};
  for (const SmemBuffer &buffer : *buffers)
    rows.push_back({utostr(buffer.offset), utostr(buffer.size),
                    utostr(buffer.alignment), buffer.name});
  writeColumns(rows, 17, os);
}

static void writeDetails(const KernelReport &kernel, raw_ostream &os) {
  WithColor(os, raw_ostream::SAVEDCOLOR, /*Bold=*/true)
      << printable(readableName(kernel.name));
  os << printable(formatv(" ({0}{1}, {2})", kernel.arch,
                          kernel.relocatable ? ", relocatable" : "",
                          kernel.file)
                      .str())
     << "\n";
  for (const auto &[label, value] : tableRowsOf(kernel))
    os << "  " << left_justify(label, 15) << printable(value) << "\n";
  writeBuffers(kernel.smem, "bytes", os);
  writeBuffers(kernel.tmem, "columns", os);
}

void kopt::writeTable(const Report &report, raw_ostream &os) {
  if (report.kernels.size() <= kMostKernelsInDetail) {
    interleave(
        report.kernels, [&](auto &kernel) { writeDetails(kernel, os); },
        [&] { os << "\n"; });
    return;
  }
  std::vector<std::vector<std::string>> rows{
      {"arch", "regs", "local", "spills", "static", "dynamic", "blocks",
       "setmaxnreg", "pool", "sync", "wgmma", "kernel"}};
  for (const KernelReport &kernel : report.kernels) {
    const SetmaxnregReport &setmaxnreg = kernel.setmaxnreg;
    rows.push_back({kernel.arch, formatOrUnknown(kernel.registerCount),
                    formatOrUnknown(kernel.localMemorySize),
                    formatOrUnknown(kernel.spillStoreBytes),
                    formatOrUnknown(kernel.staticSmemBytes),
                    formatOrUnknown(kernel.dynamicSmemBytes),
                    formatOrUnknown(kernel.blocksPerSm),
                    nameOf(setmaxnreg.status).str(),
                    setmaxnreg.pool == PoolVerdict::Safe ? "fits"
                    : setmaxnreg.pool ? nameOf(*setmaxnreg.pool).str()
                                      : "-",
                    kernel.sync ? summarise(*kernel.sync) : "-",
                    nameOf(kernel.wgmma).str(), readableName(kernel.name)});
  }
  writeColumns(rows, 0, os);
}

void kopt::writeBriefTable(const Report &report, raw_ostream &os) {
  writeColumns(summariseKernels(report), 0, os);
  os << counted(report.kernels.size(), "kernel")
     << "; --all lists every kernel, and --kernel takes a name or an @tag\n";
}
