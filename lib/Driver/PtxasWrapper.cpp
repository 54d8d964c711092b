//===- PtxasWrapper.cpp - A stand-in for ptxas that checks its output -----===//
//
// The real ptxas gets the caller's options and no others, because some are
// written into the cubin.
//
//===----------------------------------------------------------------------===//

#include "Driver/CommandLine.h"
#include "Driver/Driver.h"
#include "Driver/PtxasCommand.h"
#include "Pipeline/Stages.h"
#include "Ptx/PtxasOptions.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Toolchain/Process.h"
#include "Verify/Verify.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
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

/// nvcc's `--ptxas-prefix=PATH` runs `PATH ptxas ARGUMENTS`, with its own
/// folder first on the search path. That ptxas is the one to run.
static Expected<std::string> choosePtxas(std::vector<std::string> &arguments,
                                         const Options &options) {
  if (arguments.empty() || sys::path::filename(arguments.front()) != "ptxas")
    return findPtxas(options.ptxas);
  ErrorOr<std::string> named = sys::findProgramByName(arguments.front());
  arguments.erase(arguments.begin());
  return findPtxas(named ? *named : options.ptxas);
}

/// Returns null if there is no PTX to check, and adds the reason to the report.
static std::unique_ptr<PtxModule> parseInput(const PtxasCommand &command,
                                             Report &report) {
  std::string why = command.inputs.empty()
                        ? "no argument of ptxas is a PTX file"
                        : "ptxas was given several PTX inputs";
  SourceLocation location{command.cubinPath};
  if (command.inputs.size() == 1) {
    auto ptx = PtxModule::parse(command.inputs[0].text, command.inputs[0].name);
    if (ptx)
      return std::move(*ptx);
    Finding fault = toFinding(ptx.takeError());
    why = fault.message;
    location = fault.location;
  }
  report.diagnostics.push_back(makeFinding(
      Rule::CodeSkipped, location, "the PTX was not checked: " + why,
      "give each run of ptxas one file of PTX"));
  return nullptr;
}

/// Checks PTX that the GPU driver will compile. There is no machine code yet,
/// so limits on resources do not apply and setmaxnreg cannot be confirmed.
static Report verifyForDriver(const Evidence &evidence,
                              const Options &options) {
  Report report = verifyPtx(evidence);
  erase_if(report.diagnostics, [](const Finding &finding) {
    return finding.id == idOf(Rule::SetmaxnregUnverified);
  });
  for (Finding &finding : report.diagnostics)
    applyPolicy(finding, options.allow, options.deny);
  return report;
}

namespace {

/// The part of the check that needs nothing from ptxas, and so runs while ptxas
/// does.
struct EarlyChecks {
  EarlyChecks(const PtxasCommand &command, const Options &options)
      : ptx(parseInput(command, report)),
        evidence(evidenceFor(ptx ? ptx->file : command.cubinPath, options)) {
    evidence.ptx = ptx.get();
    evidence.ptxasArguments = command.arguments;
    if (ptx && !command.cubinPath.empty())
      early = proveEarly(evidence);
  }

  Report report;
  std::unique_ptr<PtxModule> ptx;
  Evidence evidence;
  EarlyProofs early;
};

} // namespace

static Report verifyRun(const PtxasCommand &command, const ProcessResult &run,
                        const EarlyChecks &earlyChecks,
                        const Options &options) {
  Report report = earlyChecks.report;
  PtxasRun log = parsePtxasLog(run.out + run.err);
  Evidence evidence = earlyChecks.evidence;
  evidence.log = &log;
  evidence.early = &earlyChecks.early;
  if (run.exitCode != 0)
    return evidence.ptx ? explainRejection(evidence) : Report();
  if (command.cubinPath.empty())
    return evidence.ptx ? verifyForDriver(evidence, options) : report;

  auto bytes = expectedToOptional(readFile(command.cubinPath));
  if (!bytes || !Cubin::isCubin((*bytes)->getBuffer())) {
    report.diagnostics.push_back(
        makeFinding(Rule::CodeSkipped, {evidence.file},
                    "ptxas wrote no cubin that could be checked"));
    report.append(verifyLog(evidence));
  } else {
    Expected<Cubin> cubin = Cubin::read((*bytes)->getBuffer());
    if (!cubin)
      return toReport(cubin.takeError(), {command.cubinPath});
    evidence.cubin = &*cubin;
    report.append(verifyCubin(evidence));
  }
  applyOptions(report, options);
  return report;
}

int kopt::runPtxasWrapper(int argc, char **argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  Options options;
  if (Error error = readOptions(options))
    return printError(std::move(error));
  options.kernels.clear();
  if (Error error = choosePtxas(arguments, options).moveInto(options.ptxas))
    return printError(std::move(error));
  Expected<PtxasCommand> command = PtxasCommand::read(arguments);
  if (!command)
    return printError(command.takeError());
  bool onlyAsks = arguments.empty() ||
                  findPtxasOption(command->arguments,
                                  {"version", "V", "help", "h", "list-version",
                                   "version-ls", "list-arch"});
  std::unique_ptr<EarlyChecks> earlyChecks;
  std::optional<Crash> fatal;
  Expected<ProcessResult> run = runProcess(
      options.ptxas, command->arguments, options.ptxasTimeoutSeconds, [&] {
        if (!onlyAsks)
          fatal = runGuarded([&] {
            earlyChecks = std::make_unique<EarlyChecks>(*command, options);
          });
      });
  if (!run)
    return printError(run.takeError());
  outs() << command->withCallerNames(run->out);
  outs().flush();
  errs() << command->withCallerNames(run->err);
  if (onlyAsks)
    return run->exitCode;

  Report report;
  if (!fatal)
    fatal = runGuarded(
        [&] { report = verifyRun(*command, *run, *earlyChecks, options); });
  if (fatal) {
    consumeError(command->deliver(/*isAccepted=*/false));
    return printError(
        createStringError("the output cannot be checked: " + fatal->message));
  }
  writeDiagnostics(report, errs());
  // A ptxas that fails writes nothing, so any existing output file is from
  // another run and is left alone.
  if (run->exitCode)
    return run->exitCode;
  if (Error error = command->deliver(report.ok()))
    return printError(std::move(error));
  return report.exitStatus();
}
