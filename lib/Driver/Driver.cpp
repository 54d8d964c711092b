//===- Driver.cpp - The kopt command --------------------------------------===//

#include "Driver/Driver.h"

#include "Driver/MlirFlags.h"
#include "Pipeline/OptionTable.h"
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

static constexpr StringLiteral kUsage =
    R"(usage: kopt compile FILE [options]   compile .mlir, MLIR bytecode or .ptx to a verified cubin
       kopt check FILE... [options]  verify PTX, cubins, libraries, logs or folders
       kopt run FILE [options]       execute a launch of .mlir or .ptx on the CPU, with all checks
       kopt explain ID_OR_CODE       print the cause, cost and cure of a finding
       kopt FILE [passes]            run passes as mlir-opt does; --help-passes lists the flags
)";

namespace {

struct CommandLine {
  Options options;
  std::vector<std::string> inputs;
  std::string output, html, sarif;
  /// The flags that start with `--mlir-`.
  std::vector<std::string> mlirFlags;
  bool json = false, timing = false, quiet = false, all = false;
  bool isCheck = false;

  bool listsAll() const { return all || !options.kernels.empty(); }
};

/// An option of the command that controls where results go. The options in
/// OptionTable.h control what the results are.
struct OutputOption {
  StringLiteral name, valueName, help;
  std::string CommandLine::*text;
  bool CommandLine::*flag;
};

constexpr OutputOption kOutputOptions[] = {
    {"o", "FILE",
     "The output file of compile. Without it, text output goes to stdout",
     &CommandLine::output, nullptr},
    {"json", "",
     "Print the report as JSON on stdout, even if the command fails", nullptr,
     &CommandLine::json},
    {"html", "FILE", "Write the report as a self-contained HTML page",
     &CommandLine::html, nullptr},
    {"sarif", "FILE", "Write the findings as SARIF; - is stdout",
     &CommandLine::sarif, nullptr},
    {"all", "", "List every kernel and finding, however many there are",
     nullptr, &CommandLine::all},
    {"quiet", "", "Print no table", nullptr, &CommandLine::quiet},
    {"timing", "", "Print the time of each stage of compile", nullptr,
     &CommandLine::timing},
};

} // namespace

static void writeHelp(raw_ostream &os) {
  os << kUsage << "\noptions:\n";
  auto writeOption = [&](const auto &option) {
    os << formatv("  {0,-30}{1}\n",
                  ((option.name.size() > 1 ? "--" : "-") + option.name + " " +
                   option.valueName)
                      .str(),
                  option.help);
  };
  for_each(kOutputOptions, writeOption);
  for_each(allOptions(), writeOption);
  os << formatv(
      "  {0,-30}{1}\n", "--mlir-print-ir-after-all",
      "Print the IR. MLIR's other printing flags work too, as --flag=value");
  os << "\nexit status: 0 with at most warnings, 1 for errors in the input, 2 "
        "for wrong\nusage or a broken toolchain\n";
}

static Error wrongUsage(const Twine &message) {
  return makeError(Rule::InvalidUsage, {}, message, "see `kopt --help`");
}

static Error parseOption(ArrayRef<StringRef> &arguments, CommandLine &line) {
  StringRef argument = arguments.consume_front();
  auto [name, value] =
      argument.drop_front(argument.starts_with("--") ? 2 : 1).split('=');
  auto isNamed = [name = name](const auto &option) {
    return option.name == name;
  };
  const OutputOption *own = find_if(kOutputOptions, isNamed);
  const OptionInfo *shared = findOption(name);
  bool isOwn = own != std::end(kOutputOptions);
  if (!isOwn && !shared) {
    SmallVector<StringRef> names{"help"};
    append_range(names,
                 map_range(kOutputOptions, std::mem_fn(&OutputOption::name)));
    append_range(names,
                 map_range(allOptions(), std::mem_fn(&OptionInfo::name)));
    StringRef nearest =
        name.starts_with("out") ? "o" : nearestSpelling(name, names);
    return makeError(Rule::InvalidUsage, {},
                     "unknown option '--" + name + "'; did you mean '" +
                         (nearest.size() > 1 ? "--" : "-") + nearest + "'?");
  }

  bool takesValue = !(isOwn ? own->valueName : shared->valueName).empty();
  if (!takesValue && argument.contains('='))
    return wrongUsage("--" + name + " takes no value");
  if (takesValue && !argument.contains('=')) {
    if (arguments.empty())
      return wrongUsage(argument + " needs a value");
    value = arguments.consume_front();
  }
  if (!isOwn)
    return line.options.set(name, value);
  if (own->text)
    line.*own->text = value.str();
  else
    line.*own->flag = true;
  return Error::success();
}

static Error parse(ArrayRef<StringRef> arguments, CommandLine &line) {
  // Even a bad command line must answer in JSON.
  line.json = is_contained(arguments, "--json");
  while (!arguments.empty()) {
    if (arguments.front() == "--") {
      for (StringRef path : arguments.drop_front())
        line.inputs.push_back(path.str());
      break;
    }
    if (!arguments.front().starts_with("-") || arguments.front() == "-")
      line.inputs.push_back(arguments.consume_front().str());
    else if (arguments.front().ltrim('-').starts_with("mlir-"))
      line.mlirFlags.push_back(arguments.consume_front().str());
    else if (Error error = parseOption(arguments, line))
      return error;
  }
  if (Error error = takeMlirFlags(line.mlirFlags, line.options))
    return error;
  line.options.timeline |= !line.html.empty();
  if (line.inputs.empty())
    return wrongUsage("no input file is given");
  if (line.json + (line.output == "-") + (line.sarif == "-") +
          (line.html == "-") >
      1)
    return wrongUsage(
        "only one of --json, -o, --sarif and --html can use stdout");
  SmallVector<StringRef> outputs{line.output, line.html, line.sarif};
  for (StringRef assignment : line.options.saved)
    outputs.push_back(assignment.split('=').second);
  for (StringRef output : outputs)
    for (const std::string &input :
         concat<std::string>(line.inputs, line.options.link))
      if (sys::fs::is_regular_file(output) &&
          sys::fs::equivalent(output, input))
        return wrongUsage("'" + output +
                          "' is an input, and would be overwritten");
  return Error::success();
}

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

int kopt::printError(Error error, StringRef file) {
  Report report = toReport(std::move(error), {file.str()});
  writeDiagnostics(report, errs());
  return report.exitStatus();
}

/// Whether to print the findings in groups instead of in full. Only `check`
/// does so, when there are many findings or when long kernel names would fill
/// the screen. Every finding of a compile needs fixing, so all are shown.
static bool groupsFindings(const CommandLine &line, const Report &report) {
  constexpr size_t kLongName = 100;
  if (line.listsAll() || !line.isCheck)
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
readSingleInput(StringRef command, const CommandLine &line) {
  if (line.inputs.size() > 1)
    return wrongUsage(command + " takes one file; pass the others with --link");
  return readFile(line.inputs.front());
}

static Report runCompile(CommandLine &line) {
  auto input = readSingleInput("compile", line);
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
    return toReport(wrongUsage("check writes no output file"));
  ProgressBar bar(line.options);
  Report report = check(line.inputs, line.options);
  writePages(line, report);
  return report;
}

static Report runOnCpu(CommandLine &line) {
  if (!line.output.empty())
    return toReport(
        wrongUsage("run writes an array with --save, and takes no -o"));
  // The HTML and SARIF files are written after the saved arrays. Check them
  // first, so that a failure to write them leaves no arrays behind.
  for (const std::string &path : {line.html, line.sarif})
    if (Error error = path.empty() ? Error::success() : checkWritable(path))
      return toReport(std::move(error));
  auto input = readSingleInput("run", line);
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
  constexpr StringRef kCommands[] = {"compile", "check", "run", "explain"};
  if (arguments.empty())
    return Error::success();
  StringRef word = arguments.front();
  if (word.starts_with("-") && is_contained(kCommands, word.ltrim('-')))
    word = word.ltrim('-');
  if (word.starts_with("-") || word.find_first_of("./") != StringRef::npos ||
      sys::fs::is_regular_file(word)) {
    const StringRef *late = find_if(arguments, [&](StringRef other) {
      return is_contained(kCommands, other);
    });
    return late == arguments.end() || sys::fs::exists(*late) || late[-1] == "-o"
               ? Error::success()
               : wrongUsage("the command comes first: `kopt " + *late +
                            " ...`");
  }
  StringRef meant =
      StringSwitch<StringRef>(word)
          .Cases({"build", "assemble"}, "compile")
          .Cases({"verify", "lint", "scan"}, "check")
          .Cases({"execute", "exec", "launch", "simulate"}, "run")
          .Default(nearestSpelling(word, {"compile", "check", "run", "explain",
                                          "--help", "--version"}));
  return wrongUsage("'" + arguments.front() +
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
  if (is_contained(all, "--help") || is_contained(all, "-h") ||
      (all.empty() && sys::Process::StandardInIsUserInput())) {
    writeHelp(outs());
    return all.empty() ? 2 : 0;
  }
  if (command == "--version") {
    outs() << "kopt " KOPT_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
    return 0;
  }
  if (command == "explain")
    return runExplain(ArrayRef(all).drop_front());
  if (!is_contained({"compile", "check", "run"}, command)) {
    if (Error error = checkForMistypedCommand(all))
      return print({}, toReport(std::move(error)));
    std::string help = "--help";
    if (command == "--help-passes")
      argv[1] = help.data();
    return runOpt(argc, argv);
  }
  CommandLine line;
  line.isCheck = command == "check";
  if (Error error = parse(ArrayRef(all).drop_front(), line))
    return print(line, toReport(std::move(error)));
  if (command != "run" &&
      !(line.options.printed.empty() && line.options.saved.empty()))
    return print(line,
                 toReport(wrongUsage("--print and --save are for `kopt run`")));
  Report report = command == "run" ? runOnCpu(line)
                  : line.isCheck   ? runCheck(line)
                                   : runCompile(line);
  return print(line, report);
}
