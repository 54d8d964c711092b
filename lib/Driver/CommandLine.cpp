//===- CommandLine.cpp - The arguments of compile, check and run ----------===//

#include "Driver/CommandLine.h"

#include "Driver/MlirFlags.h"
#include "Pipeline/OptionTable.h"
#include "Report/Catalogue.h"
#include "Support/Spelling.h"

#include "llvm/Support/FileSystem.h"

using namespace kopt;
using namespace llvm;

static constexpr OutputOption kOutputOptions[] = {
    {"o", "FILE", "The output file. Without it, text output goes to stdout",
     &CommandLine::output, nullptr, /*isOnlyForCompile=*/true},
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
    {"timing", "", "Print the time of each stage", nullptr,
     &CommandLine::timing, /*isOnlyForCompile=*/true},
};

ArrayRef<OutputOption> kopt::allOutputOptions() { return kOutputOptions; }

Error kopt::wrongUsage(std::optional<Command> command, const Twine &message) {
  return makeError(Rule::InvalidUsage, {}, message,
                   command ? "see `kopt " + kCommandNames[size_t(*command)] +
                                 " --help`"
                           : "see `kopt --help`");
}

int kopt::printError(Error error, StringRef file) {
  Report report = toReport(std::move(error), {file.str()});
  writeDiagnostics(report, errs());
  return report.exitStatus();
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
    return wrongUsage(line.command, "--" + name + " takes no value");
  if (takesValue && !argument.contains('=')) {
    if (arguments.empty())
      return wrongUsage(line.command, argument + " needs a value");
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

Error kopt::parseCommandLine(ArrayRef<StringRef> arguments, CommandLine &line) {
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
  if (line.command != Command::Run &&
      !(line.options.printed.empty() && line.options.saved.empty()))
    return wrongUsage(Command::Run, "--print and --save are for `kopt run`");
  if (line.inputs.empty())
    return wrongUsage(line.command, "no input file is given");
  if (line.json + (line.output == "-") + (line.sarif == "-") +
          (line.html == "-") >
      1)
    return wrongUsage(
        line.command,
        "only one of --json, -o, --sarif and --html can use stdout");
  SmallVector<StringRef> outputs{line.output, line.html, line.sarif};
  for (StringRef assignment : line.options.saved)
    outputs.push_back(assignment.split('=').second);
  for (StringRef output : outputs)
    for (const std::string &input :
         concat<std::string>(line.inputs, line.options.link))
      if (sys::fs::is_regular_file(output) &&
          sys::fs::equivalent(output, input))
        return wrongUsage(line.command,
                          "'" + output +
                              "' is an input, and would be overwritten");
  return Error::success();
}
