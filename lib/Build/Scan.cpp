//===- Scan.cpp - Verifying each format that other toolchains produce -----===//

#include "Build/Scan.h"

#include "Binary/HostBinary.h"
#include "Report/Catalogue.h"
#include "Support/Cancellation.h"
#include "Support/Guard.h"
#include "Support/InputLimits.h"
#include "Verify/Verify.h"

#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ThreadPool.h"

#include <mutex>

using namespace kopt;
using namespace llvm;

static bool isWanted(Arch arch, const Options &options) {
  std::optional<Arch> wanted = Arch::parse(options.arch);
  return !wanted || (arch.sm == wanted->sm &&
                     (!wanted->suffix || arch.suffix == wanted->suffix));
}

/// Reading PTX takes much longer than reading machine code. So a large library
/// is only skimmed, unless an option asks for more: where there is a cubin,
/// only warp-specialised PTX is read.
static bool isTooLargeToRead(const DeviceCode &code, const Options &options) {
  if (!options.kernels.empty() || !options.warn.empty() ||
      !options.deny.empty() || !options.baseline.empty())
    return false;
  uint64_t bytes = 0;
  for (const DeviceCode::Item &item : code.items)
    for (const FatbinEntry &entry : item.fatbin.entries)
      if (entry.kind == FatbinEntry::Ptx && isWanted(entry.arch, options))
        bytes += std::max<uint64_t>(entry.unpackedSize, entry.payload.size());
  return bytes > kMaxPtxBytesReadWhole;
}

/// Whether this PTX is read even when the library is only skimmed.
static bool isWarpSpecialized(StringRef ptx) {
  return any_of(
      ArrayRef<StringRef>{"setmaxnreg", "mbarrier", "wgmma", "tcgen05"},
      [&](StringRef word) { return !skipTo(ptx, word).empty(); });
}

namespace {

/// Verifies one fatbin: each cubin against the PTX for its own target.
class FatbinScan {
public:
  FatbinScan(const DeviceCode::Item &item, const Options &options, bool skims)
      : item(item), options(options), skims(skims) {}

  Report run() {
    for (const FatbinEntry &entry : item.fatbin.entries) {
      // The target of a bare cubin is known only once it has been read.
      if (entry.arch.sm && !isWanted(entry.arch, options))
        continue;
      if (Error error = visit(entry))
        report.append(toReport(std::move(error), {item.file}));
    }
    return std::move(report);
  }

private:
  const FatbinEntry *find(FatbinEntry::Kind kind, Arch arch) const {
    auto found = find_if(item.fatbin.entries, [&](const FatbinEntry &entry) {
      return entry.kind == kind && entry.arch == arch;
    });
    return found == item.fatbin.entries.end() ? nullptr : &*found;
  }

  /// Returns null if the PTX is skipped, which can happen only if it has a
  /// cubin.
  Expected<std::unique_ptr<PtxModule>> readPtx(const FatbinEntry &entry,
                                               bool hasCubin) const {
    Expected<std::string> text = entry.unpack();
    if (!text)
      return text.takeError();
    if (skims && hasCubin && !isWarpSpecialized(*text))
      return nullptr;
    text->erase(text->find_last_not_of('\0') + 1);
    return PtxModule::parse(std::move(*text),
                            item.file + "(" + entry.arch.name() + ".ptx)");
  }

  Error visit(const FatbinEntry &entry) {
    if (entry.kind == FatbinEntry::Cubin)
      return visitCubin(entry);
    if (entry.kind == FatbinEntry::LtoIr) {
      report.diagnostics.push_back(makeFinding(
          Rule::SetmaxnregUnverified, {item.file},
          "the " + entry.arch.name() +
              " entry is LTO IR, whose machine code is made at link time",
          "check the linked binary"));
      return Error::success();
    }
    // PTX for a portable target is only a fallback for newer chips.
    bool hasCubin = any_of(item.fatbin.entries, [](const FatbinEntry &other) {
      return other.kind == FatbinEntry::Cubin;
    });
    if (entry.arch.hasSetmaxnreg()
            ? find(FatbinEntry::Cubin, entry.arch) != nullptr
            : hasCubin)
      return Error::success();
    auto ptx = readPtx(entry, /*hasCubin=*/false);
    if (!ptx)
      return ptx.takeError();
    Evidence evidence = evidenceFor(item.file, options);
    evidence.ptx = ptx->get();
    report.append(verifyPtx(evidence));
    return Error::success();
  }

  Error visitCubin(const FatbinEntry &entry) {
    // Copying also aligns the cubin, which may be unaligned inside an archive.
    Expected<std::string> bytes = entry.unpack();
    Expected<Cubin> cubin = bytes ? Cubin::read(*bytes) : bytes.takeError();
    if (!cubin)
      return cubin.takeError();
    if (!entry.arch.sm && !isWanted(cubin->arch, options))
      return Error::success();
    Evidence evidence = evidenceFor(item.file, options);
    if (none_of(cubin->kernels, [&](const CubinKernel &kernel) {
          return isSelected(kernel.name, evidence);
        }))
      return Error::success();
    std::unique_ptr<PtxModule> ptx;
    const FatbinEntry *source = find(FatbinEntry::Ptx, entry.arch);
    if (source)
      if (Error error = readPtx(*source, /*hasCubin=*/true).moveInto(ptx))
        return error;
    evidence.cubin = &*cubin;
    evidence.ptx = ptx.get();
    evidence.hasPlainPtx = source && !ptx;
    if (entry.arch.sm)
      evidence.arch = entry.arch;
    report.append(verifyCubin(evidence));
    if (evidence.hasPlainPtx) {
      report.diagnostics.push_back(makeFinding(
          Rule::CodeSkipped, {item.file},
          "this library is large, so PTX with no mbarrier, setmaxnreg, wgmma "
          "or tcgen05 was not checked for deadlocks and races",
          "choose kernels with --kernel, or pass `--warn sync-unproven` to "
          "read it all"));
      report.diagnostics.back().severity = Severity::Remark;
    }
    return Error::success();
  }

  const DeviceCode::Item &item;
  const Options &options;
  bool skims;
  Report report;
};

} // namespace

/// A library built with -rdc holds each kernel twice. The linked copy has the
/// final resource usage, but only the relocatable copy comes with PTX.
static void mergeLinkedCopies(Report &report) {
  std::map<std::pair<StringRef, StringRef>, KernelReport *> linked;
  for (KernelReport &kernel : report.kernels)
    if (!kernel.relocatable && kernel.setmaxnreg.sass &&
        kernel.setmaxnreg.sass->empty())
      linked[{kernel.name, kernel.arch}] = &kernel;
  BitVector isCopy(report.kernels.size());
  for (auto [index, kernel] : enumerate(report.kernels)) {
    auto found = kernel.relocatable ? linked.find({kernel.name, kernel.arch})
                                    : linked.end();
    if (found != linked.end() && found->second->file == kernel.file) {
      found->second->setmaxnreg = kernel.setmaxnreg;
      isCopy.set(index);
    }
  }
  const KernelReport *first = report.kernels.data();
  erase_if(report.kernels,
           [&](const KernelReport &kernel) { return isCopy[&kernel - first]; });
}

Report kopt::scanBytes(MemoryBufferRef input, const Options &options) {
  StringRef file = input.getBufferIdentifier();
  if (!isBinaryContainer(input.getBuffer())) {
    auto ptx = PtxModule::parse(input.getBuffer().rtrim('\0').str(), file);
    if (!ptx)
      return toReport(ptx.takeError(), {file.str()});
    Evidence evidence = evidenceFor(file, options);
    evidence.ptx = ptx->get();
    return verifyPtx(evidence);
  }
  Expected<DeviceCode> code = findDeviceCode(input);
  if (!code)
    return toReport(code.takeError(), {file.str()});

  std::vector<Report> parts(code->items.size());
  bool skims = isTooLargeToRead(*code, options);
  std::mutex mutex;
  size_t done = 0;
  const std::atomic<bool> *callerFlag = cancellation;
  auto scan = [&](size_t index) {
    SaveAndRestore scope(cancellation, callerFlag);
    if (isCancelled())
      parts[index] = toReport(makeCancelledError());
    else if (std::optional<Crash> crash = runGuarded([&] {
               parts[index] =
                   FatbinScan(code->items[index], options, skims).run();
             }))
      parts[index] = toReport(makeError(*crash, file));
    std::scoped_lock lock(mutex);
    if (options.onProgress)
      options.onProgress(file, ++done, parts.size());
  };
  // Each thread holds one unpacked cubin in memory, so their number is capped.
  constexpr unsigned kMostThreads = 8;
  DefaultThreadPool pool(hardware_concurrency(
      options.threads ? options.threads
                      : std::min(hardware_concurrency().compute_thread_count(),
                                 kMostThreads)));
  for (size_t index = 0; index < parts.size(); ++index)
    parts.size() > 1 ? void(pool.async(scan, index)) : scan(index);
  pool.wait();

  Report report;
  for (Report &part : parts)
    report.append(std::move(part));
  mergeLinkedCopies(report);
  // Report relocatable or LTO code only once for each file.
  std::set<std::pair<std::string, std::string>> reported;
  erase_if(report.diagnostics, [&](const Finding &finding) {
    return finding.kernel.empty() &&
           !reported.emplace(finding.location.str(), finding.message).second;
  });
  return report;
}

/// Whether the PTX has all of the cubin's kernels, and a target that can be
/// assembled for the cubin's chip.
static bool isSourceOf(const PtxModule &ptx, const Cubin &cubin) {
  return ptx.target.sm <= cubin.arch.sm &&
         (ptx.target.suffix != 'a' || ptx.target.sm == cubin.arch.sm) &&
         all_of(cubin.kernels, [&](const CubinKernel &kernel) {
           return ptx.findFunction(kernel.name);
         });
}

Expected<Report> kopt::scanPair(MemoryBufferRef cubinFile, std::string ptxText,
                                StringRef ptxName, const Options &options) {
  Expected<Cubin> cubin = Cubin::read(cubinFile.getBuffer());
  if (!cubin)
    return cubin.takeError();
  auto ptx = PtxModule::parse(std::move(ptxText), ptxName);
  if (!ptx)
    return ptx.takeError();
  if (!isSourceOf(**ptx, *cubin))
    return makeError(Rule::InvalidUsage, {ptxName.str()},
                     "the cubin was not assembled from this PTX");
  if (!isWanted(cubin->arch, options))
    return Report();
  Evidence evidence = evidenceFor(cubinFile.getBufferIdentifier(), options);
  evidence.cubin = &*cubin;
  evidence.ptx = ptx->get();
  return verifyCubin(evidence);
}

std::optional<Report> kopt::scanLog(StringRef text, StringRef file,
                                    const Options &options) {
  std::vector<PtxasRun> runs = parseBuildLog(text);
  if (runs.empty())
    return std::nullopt;
  Report report;
  for (const PtxasRun &run : runs) {
    if (!run.kernels.empty() && none_of(run.kernels, [&](auto &kernel) {
          return kernel.arch.empty() ||
                 isWanted(Arch::parse(kernel.arch).value_or(Arch()), options);
        }))
      continue;
    Evidence evidence = evidenceFor(file, options);
    evidence.log = &run;
    report.append(verifyLog(evidence));
  }
  return report;
}
