//===- Help.cpp - The help of each command --------------------------------===//

#include "Driver/Help.h"

#include "Pipeline/OptionTable.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

static constexpr StringLiteral kGeneralHelp =
    R"(usage: kopt compile FILE [options]   compile .mlir, MLIR bytecode or .ptx to a verified cubin
       kopt check FILE... [options]  check source, cubins, libraries, logs or folders
       kopt run FILE [options]       execute a launch of .mlir or .ptx on the CPU, with all checks
       kopt explain [ID_OR_CODE...]  print the cause, cost and cure of a finding
       kopt FILE [passes]            run passes as mlir-opt does; --help-passes lists the flags
       kopt --version

`kopt COMMAND --help` lists a command's options.
)";

static constexpr StringLiteral kCompileHelp =
    R"(usage: kopt compile FILE [options]

Compiles .mlir, MLIR bytecode or .ptx to a cubin, and checks that the machine
code has what the kernels ask for. If that fails, it writes no output.

example: kopt compile gemm.mlir --arch sm_90a -o gemm.cubin
)";

static constexpr StringLiteral kCheckHelp =
    R"(usage: kopt check FILE... [options]

Checks .mlir, PTX, cubins, fatbins, objects, libraries, build logs and folders,
and changes nothing. Given a grid and the sizes of the arrays, it also checks
that launch's accesses to global memory.

examples: kopt check libmine.so build.log
          kopt check add.ptx --grid 8 --block 128 --arg '0=f32[1000]' --arg 1=1000
)";

static constexpr StringLiteral kRunHelp = R"(usage: kopt run FILE [options]

Executes one launch of a kernel in .mlir or .ptx on the CPU, with the results
that the GPU would give and with every check on.

example: kopt run double.mlir --arch sm_90a --grid 1 --arg 'in=f32[128]:iota' \
           --arg 'out=f32[128]' --print out
)";

static constexpr StringLiteral kExplainHelp =
    R"(usage: kopt explain [ID_OR_CODE...]
       kopt explain --markdown

Prints the cause, cost and cure of a finding, such as smem-race, or of a ptxas
code, such as C7508. With no argument it lists the ids of the findings, and with
--markdown it prints all of them as one page.
)";

static constexpr StringLiteral kExitStatus = R"(
exit status: 0 with at most warnings, 1 for errors in the input, 2 for wrong
usage or a broken toolchain
)";

/// Empty if the command has no use for the options of this topic.
static StringRef headingOf(OptionInfo::Topic topic, Command command) {
  switch (topic) {
  case OptionInfo::Output:
    return "output";
  case OptionInfo::CompileOutput:
    return command == Command::Compile ? "output" : "";
  case OptionInfo::RunOutput:
    return command == Command::Run ? "output" : "";
  case OptionInfo::Selection:
    return command == Command::Compile ? "" : "kernels and threads";
  case OptionInfo::Compiling:
    return command == Command::Check ? "compiling source" : "compiling";
  case OptionInfo::Launching:
    return command == Command::Run ? "the launch" : "the launch to check";
  case OptionInfo::Findings:
    return "findings and limits";
  case OptionInfo::Toolchain:
    return "toolchain";
  }
  llvm_unreachable("every topic has a case");
}

static void writeOption(StringRef name, StringRef valueName, StringRef help,
                        raw_ostream &os) {
  constexpr unsigned kIndent = 32, kWidth = 100;
  std::string line =
      formatv("  {0}{1} {2}", name.size() > 1 ? "--" : "-", name, valueName);
  line.resize(std::max<size_t>(line.size(), kIndent - 1), ' ');
  for (StringRef word : split(help, ' ')) {
    if (line.size() + 1 + word.size() > kWidth)
      os << std::exchange(line, std::string(kIndent - 1, ' ')) << "\n";
    line += " " + word.str();
  }
  os << line << "\n";
}

void kopt::writeCommandHelp(Command command, raw_ostream &os) {
  os << std::array{kCompileHelp, kCheckHelp, kRunHelp}[size_t(command)];
  StringRef heading = headingOf(OptionInfo::Output, command);
  os << "\n" << heading << ":\n";
  for (const OutputOption &option : allOutputOptions())
    if (command == Command::Compile || !option.isOnlyForCompile)
      writeOption(option.name, option.valueName, option.help, os);
  if (command == Command::Compile)
    writeOption("mlir-print-ir-after-all", "",
                "Print the IR after each pass. MLIR's other printing flags "
                "work too, as --flag=value",
                os);
  std::vector<OptionInfo> options = allOptions().vec();
  stable_sort(options, [](const OptionInfo &left, const OptionInfo &right) {
    return left.topic < right.topic;
  });
  for (const OptionInfo &option : options) {
    StringRef own = headingOf(option.topic, command);
    if (own.empty())
      continue;
    if (std::exchange(heading, own) != own)
      os << "\n" << own << ":\n";
    writeOption(option.name, option.valueName, option.help, os);
  }
  os << kExitStatus;
}

void kopt::writeGeneralHelp(raw_ostream &os) {
  os << kGeneralHelp << kExitStatus;
}

void kopt::writeExplainHelp(raw_ostream &os) { os << kExplainHelp; }
