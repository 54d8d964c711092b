//===- PtxasWrapper.cpp - A stand-in for ptxas that checks its output -----===//
//
// The real ptxas gets the caller's arguments and no others, because some are
// written into the cubin.
//
//===----------------------------------------------------------------------===//

#include "Driver/Driver.h"
#include "Pipeline/Stages.h"
#include "Ptx/PtxasOptions.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Toolchain/Process.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/StringSaver.h"

using namespace kopt;
using namespace llvm;

/// kopt's own options come from KOPT_OPTIONS, each as `--name` or
/// `--name=value`.
static Error readOptions(Options &options) {
  BumpPtrAllocator memory;
  StringSaver saver(memory);
  SmallVector<const char *> words;
  cl::TokenizeGNUCommandLine(sys::Process::GetEnv("KOPT_OPTIONS").value_or(""),
                             saver, words);
  for (size_t index = 0; index < words.size(); ++index) {
    auto [name, value] = StringRef(words[index]).ltrim('-').split('=');
    if (value.empty() && index + 1 < words.size() && words[index + 1][0] != '-')
      value = words[++index];
    if (Error error = options.set(name, value))
      return error;
  }
  return Error::success();
}

/// The one argument that is a file of PTX. Null for several, or none.
static std::unique_ptr<PtxModule> findInput(ArrayRef<std::string> arguments) {
  std::unique_ptr<PtxModule> input;
  for (const std::string &argument : arguments) {
    std::optional<std::string> text =
        sys::fs::is_regular_file(argument)
            ? expectedToOptional(readTextFile(argument))
            : std::nullopt;
    if (!text || !PtxModule::looksLikePtx(*text))
      continue;
    if (input)
      return nullptr;
    input = expectedToOptional(PtxModule::parse(std::move(*text), argument))
                .value_or(nullptr);
  }
  return input;
}

static Report verifyRun(ArrayRef<std::string> arguments, StringRef output,
                        const ProcessResult &run, StringRef ptxas,
                        Options options) {
  std::unique_ptr<PtxModule> ptx = findInput(arguments);
  PtxasRun log = parsePtxasLog(run.out + run.err);
  options.ptxas = ptxas.str();
  options.kernels.clear();
  Evidence evidence = evidenceFor(ptx ? ptx->file : output, options);
  evidence.ptx = ptx.get();
  evidence.log = &log;
  evidence.ptxasArguments = arguments;
  if (run.exitCode != 0)
    return ptx ? explainRejection(evidence) : Report();
  auto bytes = expectedToOptional(readFile(output));
  if (!bytes || !Cubin::isCubin((*bytes)->getBuffer()))
    return verifyLog(evidence);
  Expected<Cubin> cubin = Cubin::read((*bytes)->getBuffer());
  if (!cubin)
    return toReport(cubin.takeError(), {output.str()});
  evidence.cubin = &*cubin;
  return verifyCubin(evidence);
}

int kopt::runPtxasWrapper(int argc, char **argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  Options options;
  if (Error error = readOptions(options))
    return printError(std::move(error));
  Expected<std::string> ptxas = findPtxas(options.ptxas);
  Expected<ProcessResult> run =
      ptxas ? runProcess(*ptxas, arguments, options.ptxasTimeoutSeconds,
                         /*sharesInput=*/true)
            : ptxas.takeError();
  if (!run)
    return printError(run.takeError());
  outs() << run->out;
  outs().flush();
  errs() << run->err;
  if (arguments.empty() ||
      findPtxasOption(arguments, {"version", "V", "help", "h", "list-version",
                                  "version-ls", "list-arch"}))
    return run->exitCode;

  StringRef output =
      findPtxasOption(arguments, {"o", "output-file"}).value_or("elf.o");
  Report report;
  if (std::optional<Crash> fatal = runGuarded([&] {
        report =
            verifyRun(arguments, sys::fs::is_regular_file(output) ? output : "",
                      *run, *ptxas, options);
      }))
    return printError(
        createStringError("the output cannot be checked: " + fatal->message));
  applyOptions(report, options);
  writeDiagnostics(report, errs());
  return run->exitCode ? run->exitCode : report.exitStatus();
}
