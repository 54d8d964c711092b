//===- Driver.cpp - The kopt command --------------------------------------===//

#include "Driver/Driver.h"

#include "Driver/Help.h"
#include "Driver/Opt.h"
#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Report/Sarif.h"
#include "Report/Summary.h"
#include "Support/Files.h"
#include "Support/Spelling.h"
#include "kopt/Pipeline/Pipeline.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <chrono>
#include <csignal>
#include <malloc.h>

using namespace kopt;
using namespace llvm;

static bool hasTooManyKernels(const CommandLine &line, const Report &report) {
  return !line.listsAll() && report.kernels.size() > kScreenful;
}

static void writePages(const CommandLine &line, Report &report) {
  for (const std::string *path : {&line.html, &line.sarif}) {
    if (path->empty())
      continue;
    std::string text;
    raw_string_ostream os(text);
    if (path == &line.sarif)
      writeSarifOf(report, line.inputs, os);
    else
      (hasTooManyKernels(line, report) ? writeBriefHtml : writeHtml)(report,
                                                                     os);
    if (Error error = writeFile(*path, text))
      report.append(toReport(std::move(error)));
  }
}

/// Whether to print the findings in groups instead of in full. Only `check`
/// does so, when there are many findings or when long kernel names would fill
/// the screen. Every finding of a compile needs fixing, so all are shown.
static bool groupsFindings(const CommandLine &line, const Report &report) {
  constexpr size_t kLongName = 100;
  if (line.listsAll() || line.command != Command::Check)
    return false;
  return report.diagnostics.size() > kScreenful ||
         (hasTooManyKernels(line, report) &&
          any_of(report.diagnostics, [](const Finding &finding) {
            return readableName(finding.kernel).size() > kLongName;
          }));
}

static int print(const CommandLine &line, const Report &report) {
  bool isBrief = hasTooManyKernels(line, report);
  (groupsFindings(line, report) ? writeBriefDiagnostics
                                : writeDiagnostics)(report, errs());
  if (line.json)
    writeJson(report, outs());
  else if (!line.quiet && line.output != "-" && line.sarif != "-" &&
           line.html != "-")
    (isBrief ? writeBriefTable : writeTable)(report, outs());
  outs().flush();
  if (!outs().has_error())
    return report.exitStatus();
  errs() << "kopt: error: cannot write to stdout: " << outs().error().message()
         << "\n";
  outs().clear_error();
  return 2;
}

static Expected<std::unique_ptr<MemoryBuffer>>
readSingleInput(const CommandLine &line) {
  if (line.inputs.size() > 1)
    return wrongUsage(line.command,
                      kCommandNames[size_t(line.command)] +
                          " takes one file; pass the others with --link");
  return readFile(line.inputs.front());
}

static Report runCompile(CommandLine &line) {
  auto input = readSingleInput(line);
  if (!input)
    return toReport(input.takeError());
  Compilation result = compile(**input, line.options);
  if (line.timing)
    for (const auto &[stage, seconds] : result.timings)
      errs() << formatv("{0,8:f1} ms  {1}\n", seconds * 1000, stage);
  if (line.output.empty() && !line.json && line.options.emit != "cubin" &&
      line.options.emit != "fatbin")
    line.output = "-";
  // The output is written last, so that a command that fails leaves none.
  writePages(line, result.report);
  if (result.report.ok() && !line.output.empty())
    if (Error error = writeFile(line.output, result.output))
      result.report.append(toReport(std::move(error)));
  return std::move(result.report);
}

namespace {

/// Shows the progress of long-running work on a terminal.
class ProgressBar {
public:
  explicit ProgressBar(Options &options) {
    if (sys::Process::StandardErrIsDisplayed())
      options.onProgress = [this](StringRef name, size_t done, size_t total) {
        draw(name, done, total);
      };
  }
  ProgressBar(const ProgressBar &) = delete;
  ~ProgressBar() {
    if (hasDrawn)
      errs() << "\r\x1b[K";
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kBeforeFirst = std::chrono::milliseconds(500),
                        kBetween = std::chrono::milliseconds(100);

  void draw(StringRef name, size_t done, size_t total) {
    constexpr size_t kWidth = 30;
    if (Clock::now() < next)
      return;
    next = Clock::now() + kBetween;
    hasDrawn = true;
    errs() << formatv(
        "\r\x1b[K[{0,-30}] {1}/{2} {3} {4} s",
        std::string(done * kWidth / total, '#'), done, total,
        sys::path::filename(name).take_front(kWidth).take_while(isPrint),
        std::chrono::duration_cast<std::chrono::seconds>(next - start).count());
  }

  Clock::time_point start = Clock::now(), next = start + kBeforeFirst;
  bool hasDrawn = false;
};

} // namespace

static Report runCheck(CommandLine &line) {
  if (!line.output.empty())
    return toReport(wrongUsage(line.command, "check writes no output file"));
  ProgressBar bar(line.options);
  Report report = check(line.inputs, line.options);
  writePages(line, report);
  return report;
}

static Report runOnCpu(CommandLine &line) {
  if (!line.output.empty())
    return toReport(wrongUsage(
        line.command, "run writes an array with --save, and takes no -o"));
  // The HTML and SARIF files are written after the saved arrays. Check them
  // first, so that a failure to write them leaves no arrays behind.
  for (const std::string &path : {line.html, line.sarif})
    if (Error error = path.empty() ? Error::success() : checkWritable(path))
      return toReport(std::move(error));
  auto input = readSingleInput(line);
  if (!input)
    return toReport(input.takeError());
  Execution result = [&] {
    ProgressBar bar(line.options);
    return run(**input, line.options);
  }();
  writePages(line, result.report);
  if (!line.json)
    (line.sarif == "-" || line.html == "-" ? errs() : outs()) << result.text;
  outs().flush();
  return std::move(result.report);
}

static int runExplain(ArrayRef<StringRef> arguments) {
  if (arguments.empty()) {
    for (const RuleInfo &rule : allRules())
      outs() << rule.id << "\n";
  } else if (arguments.front() == "--markdown") {
    writeCatalogueMarkdown(outs());
    return 0;
  }
  for (StringRef word : arguments)
    if (!explain(word, outs()))
      return print(
          {}, toReport(makeError(Rule::InvalidUsage, {},
                                 "'" + word +
                                     "' is neither a finding id nor a ptxas "
                                     "code that kopt knows; did you mean " +
                                     nearestRuleId(word) + "?",
                                 "`kopt explain` lists the ids")));
  return 0;
}

/// In opt mode the first argument is a file and not a command. Reports a bare
/// word that names no file as a mistyped command, and a command that does not
/// come first.
static Error checkForMistypedCommand(ArrayRef<StringRef> arguments) {
  SmallVector<StringRef> commands(ArrayRef<StringRef>{kCommandNames});
  commands.push_back("explain");
  if (arguments.empty())
    return Error::success();
  StringRef word = arguments.front();
  if (word.starts_with("-") && is_contained(commands, word.ltrim('-')))
    word = word.ltrim('-');
  if (word.starts_with("-") || word.find_first_of("./") != StringRef::npos ||
      sys::fs::is_regular_file(word)) {
    const StringRef *late = find_if(arguments, [&](StringRef other) {
      return is_contained(commands, other);
    });
    return late == arguments.end() || sys::fs::exists(*late) || late[-1] == "-o"
               ? Error::success()
               : wrongUsage({}, "the command comes first: `kopt " + *late +
                                    " ...`");
  }
  commands.append({"--help", "--version"});
  StringRef meant = StringSwitch<StringRef>(word)
                        .Cases({"build", "assemble"}, "compile")
                        .Cases({"verify", "lint", "scan"}, "check")
                        .Cases({"execute", "exec", "launch", "simulate"}, "run")
                        .Default(nearestSpelling(word, commands));
  return wrongUsage({}, "'" + arguments.front() +
                            "' is neither a command nor a file; did you "
                            "mean `kopt " +
                            meant + "`?");
}

int kopt::runKopt(int argc, char **argv) {
  removeTemporaryFilesOnSignal();
  std::signal(SIGXFSZ, SIG_IGN);
  // Without padding, a thread's heap grows by only one page per system call.
  mallopt(M_TOP_PAD, 16 << 20);
  std::vector<StringRef> all(argv + 1, argv + argc);
  StringRef command = all.empty() ? "" : all.front();
  const StringRef *known = find(kCommandNames, command);
  bool takesOptions = known != std::end(kCommandNames);
  CommandLine line{Command(takesOptions ? known - kCommandNames : 0)};
  if (is_contained(all, "--help") || is_contained(all, "-h") ||
      (all.empty() && sys::Process::StandardInIsUserInput())) {
    if (takesOptions)
      writeCommandHelp(line.command, outs());
    else
      (command == "explain" ? writeExplainHelp : writeGeneralHelp)(outs());
    return all.empty() ? 2 : 0;
  }
  if (command == "--version") {
    outs() << "kopt " KOPT_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
    return 0;
  }
  if (command == "explain")
    return runExplain(ArrayRef(all).drop_front());
  if (!takesOptions) {
    if (Error error = checkForMistypedCommand(all))
      return print({}, toReport(std::move(error)));
    std::string help = "--help";
    if (command == "--help-passes")
      argv[1] = help.data();
    return runOpt(argc, argv);
  }
  if (Error error = parseCommandLine(ArrayRef(all).drop_front(), line))
    return print(line, toReport(std::move(error)));
  Report report = line.command == Command::Run     ? runOnCpu(line)
                  : line.command == Command::Check ? runCheck(line)
                                                   : runCompile(line);
  return print(line, report);
}
