//===- Check.cpp - `kopt check`, as a function ----------------------------===//

#include "Binary/HostBinary.h"
#include "Build/Folder.h"
#include "Build/Scan.h"
#include "Build/TritonMetadata.h"
#include "Pipeline/Stages.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Support/InputLimits.h"
#include "Support/Text.h"
#include "Verify/Budgets.h"
#include "Verify/Gates.h"

#include "llvm/Object/Archive.h"
#include "llvm/Support/FileSystem.h"

using namespace kopt;
using namespace llvm;

static bool looksLikeMlir(StringRef text) {
  return text.contains("gpu.module") || text.contains("gpu.launch") ||
         text.contains("gpu.binary") || text.contains("llvm.func");
}

static Report checkMlir(MemoryBufferRef input, Options options) {
  options.emit = "cubin";
  options.useCache = false;
  Report report = compileMlir(input, options, /*verifiesBinaries=*/true).report;
  auto isUnwanted = [&](StringRef name) {
    return !options.kernels.empty() &&
           none_of(options.kernels, [&](StringRef pattern) {
             return matchesKernel(pattern, name);
           });
  };
  erase_if(report.kernels,
           [&](const KernelReport &kernel) { return isUnwanted(kernel.name); });
  erase_if(report.diagnostics, [&](const Finding &finding) {
    return !finding.kernel.empty() && isUnwanted(finding.kernel);
  });
  return report;
}

/// The format is recognised by content.
static Report checkBuffer(MemoryBufferRef input, const Options &options) {
  StringRef bytes = input.getBuffer();
  SourceLocation file{input.getBufferIdentifier().str()};
  if (isBinaryContainer(bytes))
    return scanBytes(input, options);
  if (isMlirBytecode(bytes))
    return checkMlir(input, options);
  Expected<std::string> text = decodeText(bytes, file.file);
  if (!text)
    return toReport(text.takeError(), file);
  if (PtxModule::looksLikePtx(*text)) {
    Options own = withTritonMetadata(file.file, options);
    own.useCache = false;
    return compilePtx(std::move(*text), file.file, own, /*addsBounds=*/false)
        .report;
  }
  // Test for MLIR before logs: a gpu.binary contains ptxas's log, and the
  // comments in an .mlir file may quote one.
  if (StringRef(file.file).ends_with(".mlir") ||
      StringRef(*text).contains("gpu.binary"))
    return checkMlir(input, options);
  if (std::optional<Report> log = scanLog(*text, file.file, options))
    return std::move(*log);
  if (looksLikeMlir(*text))
    return checkMlir(input, options);
  return toReport(makeError(
      bytes.empty() ? Rule::NoKernel : Rule::MalformedFile, file,
      bytes.empty() ? "the input is empty"
                    : "this is not PTX, MLIR, a cubin, a fatbin, an object, an "
                      "archive, or a log with lines from ptxas",
      "for a build log, pass -Xptxas -v to nvcc"));
}

namespace {

/// Checks files, and counts a PTX file that is paired with a cubin only once.
class FileScan {
public:
  explicit FileScan(const Options &options) : options(options) {}

  Report run(ArrayRef<std::string> paths, bool areNamed) {
    // The cubins go first, since each may be paired with a PTX file that is
    // then skipped.
    std::vector<Report> parts(paths.size());
    size_t done = 0;
    for (bool takesCubins : {true, false}) {
      for (auto [path, part] : zip_equal(paths, parts)) {
        if (StringRef(path).ends_with(".cubin") != takesCubins)
          continue;
        if (!areNamed && options.onProgress)
          options.onProgress(path, done++, paths.size());
        if (sys::fs::is_directory(path))
          part = checkFolder(path);
        else if (!isPaired(path))
          part = checkFile(path, areNamed);
      }
    }
    Report report;
    for (Report &part : parts)
      report.append(std::move(part));
    return report;
  }

private:
  bool isPaired(StringRef path) const {
    sys::fs::UniqueID id;
    return !sys::fs::getUniqueID(path, id) && paired.count(id);
  }

  Report checkFolder(StringRef folder) {
    Expected<FolderListing> listing = listFolder(folder);
    if (!listing)
      return toReport(listing.takeError());
    Report report = run(listing->files, /*areNamed=*/false);
    append_range(report.diagnostics, listing->findings);
    return report;
  }

  Report checkFile(StringRef path, bool isNamed) {
    auto buffer = readFile(path);
    if (!buffer)
      return isNamed ? toReport(buffer.takeError())
                     : reportOf(describeUnreadable(
                           path, toString(buffer.takeError())));
    if (std::string ptx = findPtxBeside(path); !ptx.empty()) {
      if (std::optional<Report> report = checkPair(**buffer, ptx)) {
        if (sys::fs::UniqueID id; !sys::fs::getUniqueID(ptx, id))
          paired.insert(id);
        return std::move(*report);
      }
    }
    return isNamed ? checkBuffer(**buffer, options) : checkFound(**buffer);
  }

  /// Returns null if the cubin was not assembled from this PTX file.
  std::optional<Report> checkPair(MemoryBufferRef cubin, StringRef ptx) const {
    Expected<std::string> text = readTextFile(ptx);
    return expectedToOptional(text ? scanPair(cubin, std::move(*text), ptx,
                                              withTritonMetadata(ptx, options))
                                   : text.takeError());
  }

  /// Checks a file that was found in a folder. It is not an error if such a
  /// file holds no device code.
  Report checkFound(MemoryBufferRef input) const {
    StringRef path = input.getBufferIdentifier(), bytes = input.getBuffer();
    FileKind kind = kindOfFile(path, bytes);
    if (kind == FileKind::Log) {
      Expected<std::string> text = decodeText(bytes, path);
      return text ? scanLog(*text, path, options).value_or(Report())
                  : reportOf(
                        describeUnreadable(path, toString(text.takeError())));
    }
    if (kind == FileKind::Other)
      return reportOf(describeSkipped(path, bytes));
    Report report = checkBuffer(input, options);
    if (kind == FileKind::Ptx || report.ok() || !report.kernels.empty() ||
        containsDeviceCode(bytes))
      return report;
    // A thin archive's code is in files that could not be read.
    return bytes.starts_with(object::ThinArchiveMagic)
               ? reportOf(describeUnreadable(
                     path, report.diagnostics.front().message))
               : reportOf(describeSkipped(path, bytes));
  }

  static Report reportOf(std::optional<Finding> finding) {
    Report report;
    if (finding)
      report.diagnostics.push_back(std::move(*finding));
    return report;
  }

  const Options &options;
  std::set<sys::fs::UniqueID> paired;
};

} // namespace

static Report finish(StringRef name, const Options &options,
                     function_ref<Report()> work) {
  Report report;
  if (std::optional<Crash> crash = runGuarded([&] { report = work(); }))
    return toReport(makeError(*crash, name));
  bool isFiltered = !options.kernels.empty() || !options.arch.empty();
  if (report.kernels.empty() &&
      all_of(report.diagnostics, [](const Finding &finding) {
        return finding.id == idOf(Rule::CodeSkipped);
      }))
    report.diagnostics.push_back(
        makeFinding(Rule::NoKernel, {name.str()},
                    isFiltered ? "no kernel matches the filters"
                               : "the input has no kernel"));
  applyOptions(report, options);
  if (StringRef requiredCheck = firstGateOnResourceUsage(options);
      !requiredCheck.empty() && report.kernels.empty() && report.ok())
    report.diagnostics.push_back(makeFinding(
        Rule::GateUnevaluated, {name.str()},
        requiredCheck + " cannot be evaluated: the input names no kernel",
        "check the objects, or the log of a build with -Xptxas -v"));
  for (Finding &finding : report.diagnostics)
    applyPolicy(finding, options.allow, options.deny);
  return report;
}

Report kopt::check(MemoryBufferRef input, const Options &options) {
  return finish(input.getBufferIdentifier(), options,
                [&] { return checkBuffer(input, options); });
}

Report kopt::check(ArrayRef<std::string> paths, const Options &options) {
  return finish(paths.size() == 1 ? paths.front() : "", options, [&] {
    return FileScan(options).run(paths, /*areNamed=*/true);
  });
}

Report kopt::checkAssembled(MemoryBufferRef cubin, StringRef ptx,
                            Options options) {
  options.inventsLaunches = false;
  StringRef name = cubin.getBufferIdentifier();
  return finish(name, options, [&] {
    Expected<Report> report = scanPair(cubin, ptx.str(), name, options);
    return report ? std::move(*report)
                  : toReport(report.takeError(), {name.str()});
  });
}
