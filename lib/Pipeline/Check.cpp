//===- Check.cpp - `kopt check`, as a function ----------------------------===//

#include "Binary/HostBinary.h"
#include "Build/Scan.h"
#include "Build/TritonMetadata.h"
#include "Pipeline/Stages.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Support/InputLimits.h"
#include "Support/Text.h"
#include "Verify/Budgets.h"
#include "Verify/Gates.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace kopt;
using namespace llvm;

static bool looksLikeMlir(StringRef text) {
  return text.contains("gpu.module") || text.contains("gpu.launch") ||
         text.contains("gpu.binary") || text.contains("llvm.func");
}

static Report checkMlir(MemoryBufferRef input, Options options) {
  options.emit = "cubin";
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
  Expected<std::string> text = decodeText(bytes);
  if (!text)
    return toReport(text.takeError(), file);
  if (PtxModule::looksLikePtx(*text))
    return compilePtx(std::move(*text), file.file,
                      withTritonMetadata(file.file, options),
                      /*pins=*/false)
        .report;
  if (std::optional<Report> log = scanLog(*text, file.file, options);
      log && !StringRef(*text).contains("gpu.binary"))
    return std::move(*log);
  if (looksLikeMlir(*text) || StringRef(file.file).ends_with(".mlir"))
    return checkMlir(input, options);
  return toReport(makeError(
      bytes.empty() ? Rule::NoKernel : Rule::MalformedFile, file,
      bytes.empty() ? "the input is empty"
                    : "this is not PTX, MLIR, a cubin, a fatbin, an object, an "
                      "archive, or a log with lines from ptxas",
      "for a build log, pass -Xptxas -v to nvcc"));
}

static Report checkFile(StringRef path, const Options &options) {
  auto buffer = readFile(path);
  return buffer ? checkBuffer(**buffer, options) : toReport(buffer.takeError());
}

/// Takes the device code that it finds, and passes over every other file. A
/// cubin is compared with the PTX of the same name, as a Triton cache keeps
/// them.
static Report checkFolder(StringRef folder, const Options &options) {
  std::set<std::string> paths;
  std::error_code error;
  for (sys::fs::recursive_directory_iterator
           it(folder, error, /*follow_symlinks=*/false),
       end;
       it != end && !error; it.increment(error))
    if (sys::fs::is_regular_file(it->path()))
      paths.insert(it->path());
  if (error)
    return toReport(
        makeError(Rule::InvalidUsage, {},
                  "cannot read '" + folder + "': " + error.message()));

  Report report;
  for (auto [done, path] : enumerate(paths)) {
    if (options.onProgress)
      options.onProgress(folder, done, paths.size());
    auto sibling = [&, path = StringRef(path)](StringRef extension) {
      std::string other =
          (path.drop_back(sys::path::extension(path).size()) + extension).str();
      return paths.count(other) ? other : "";
    };
    auto buffer = readFile(path);
    if (!buffer) {
      report.append(toReport(buffer.takeError()));
      continue;
    }
    StringRef bytes = (*buffer)->getBuffer(),
              extension = sys::path::extension(path);
    if (extension == ".cubin" && !sibling(".ptx").empty())
      report.append(scanPair(**buffer, sibling(".ptx"), options));
    else if (extension == ".ptx"
                 ? sibling(".cubin").empty()
                 : extension == ".cubin" || extension == ".fatbin" ||
                       isBinaryContainer(bytes) ||
                       PtxModule::looksLikePtx(bytes.take_front(4096)))
      report.append(checkBuffer(**buffer, options));
    else if (extension == ".log")
      report.append(scanLog(expectedToOptional(decodeText(bytes)).value_or(""),
                            path, options)
                        .value_or(Report()));
  }
  return report;
}

static Report finish(StringRef name, const Options &options,
                     function_ref<Report()> work) {
  Report report;
  if (std::optional<Crash> crash = runGuarded([&] { report = work(); }))
    return toReport(makeError(*crash, name));
  bool isFiltered = !options.kernels.empty() || !options.arch.empty();
  if (report.kernels.empty() && report.diagnostics.empty())
    report.diagnostics.push_back(
        makeFinding(Rule::NoKernel, {name.str()},
                    isFiltered ? "no kernel matches the filters"
                               : "the input has no kernel"));
  applyOptions(report, options);
  if (StringRef gate = firstGateOnFigures(options);
      !gate.empty() && report.kernels.empty() && report.ok())
    report.diagnostics.push_back(makeFinding(
        Rule::GateUnevaluated, {name.str()},
        gate + " cannot be evaluated: the input names no kernel",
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
    Report report;
    auto isCubinOf = [](StringRef cubin, StringRef ptx) {
      return cubin.consume_back(".cubin") && ptx.consume_back(".ptx") &&
             cubin == ptx;
    };
    for (const std::string &path : paths) {
      const std::string *ptx = find_if(
          paths, [&](StringRef other) { return isCubinOf(path, other); });
      if (sys::fs::is_directory(path)) {
        report.append(checkFolder(path, options));
      } else if (ptx != paths.end()) {
        auto buffer = readFile(path);
        report.append(buffer ? scanPair(**buffer, *ptx, options)
                             : toReport(buffer.takeError()));
      } else if (none_of(paths, [&](StringRef other) {
                   return isCubinOf(other, path);
                 })) {
        report.append(checkFile(path, options));
      }
    }
    return report;
  });
}
