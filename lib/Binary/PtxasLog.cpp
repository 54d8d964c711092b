//===- PtxasLog.cpp - What ptxas printed, alone or inside a build log -----===//

#include "Binary/PtxasLog.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

const KernelLog *PtxasRun::findKernel(StringRef name) const {
  auto found = find_if(
      kernels, [&](const KernelLog &kernel) { return kernel.name == name; });
  return found == kernels.end() ? nullptr : &*found;
}

static std::string withoutColour(StringRef line) {
  std::string plain;
  while (!line.empty()) {
    auto [before, after] = line.split("\x1b[");
    plain += before;
    line = after.drop_until(isAlpha).substr(1);
  }
  return plain;
}

static std::optional<uint64_t> numberBefore(StringRef text, StringRef suffix) {
  size_t end = text.find(suffix);
  if (end == StringRef::npos)
    return std::nullopt;
  text = text.take_front(end);
  uint64_t number = 0;
  if (text.take_back(text.size() - text.rtrim("0123456789").size())
          .getAsInteger(10, number))
    return std::nullopt;
  return number;
}

static unsigned numberAfter(StringRef text, StringRef prefix) {
  unsigned number = 0;
  return text.split(prefix).second.consumeInteger(10, number) ? 0 : number;
}

static StringRef quotedAfter(StringRef text, StringRef prefix) {
  return text.split(prefix).second.split('\'').first;
}

/// Reads `ptxas [FILE, line N;] LEVEL : [(CODE)] TEXT`.
static std::optional<PtxasMessage> parseMessage(StringRef line) {
  StringRef rest = line.split("ptxas ").second;
  PtxasMessage message;
  if (auto [file, after] = rest.split(", line ");
      !after.consumeInteger(10, message.ptxLine) && after.consume_front(";")) {
    message.ptxFile = file.str();
    rest = after;
  } else {
    message.ptxLine = 0;
  }
  auto [level, text] = rest.split(':');
  if (!is_contained({"info", "warning", "error", "fatal"}, level.trim()))
    return std::nullopt;
  message.isError = level.trim() == "error" || level.trim() == "fatal";
  text = text.trim();
  if (text.starts_with("(C")) {
    message.code = text.drop_front().split(')').first.str();
    text = text.split(')').second.ltrim();
  }
  message.text = text.str();
  message.known = classifyPtxasMessage(text);
  message.function = quotedAfter(text, "function '").str();
  if (message.function.empty())
    message.function =
        text.split(" in function ").second.split(". ").first.str();
  if (!message.ptxLine)
    message.ptxLine = numberAfter(text, " line ");
  return message;
}

namespace {

/// ptxas names a kernel once, and the lines that follow name nothing. Where a
/// parallel build has two kernels open at once, such a line is given to
/// neither.
class LogParser {
public:
  explicit LogParser(bool splitsRuns) : splitsRuns(splitsRuns), runs(1) {}

  std::vector<PtxasRun> run(StringRef text) {
    for (StringRef raw : split(text, '\n')) {
      ++lineNumber;
      if (!raw.contains("ptxas") && !raw.contains(" bytes stack frame"))
        continue;
      std::string line = withoutColour(raw);
      if (std::optional<PtxasMessage> message = parseMessage(line))
        onMessage(std::move(*message));
      else if (numberBefore(line, " bytes stack frame"))
        onFrame(line);
    }
    for (PtxasRun &run : runs)
      for (KernelLog &kernel : run.kernels)
        if (kernel.ambiguous)
          kernel = {kernel.name, kernel.arch,    {},  {}, {}, {},
                    {},          kernel.logLine, true};
    if (lineCount == 0)
      runs.clear();
    return std::move(runs);
  }

private:
  using KernelIndex = std::pair<size_t, size_t>;
  KernelLog &at(KernelIndex index) {
    return runs[index.first].kernels[index.second];
  }

  /// Notes and the gmem line come before all of a process's kernels.
  void startRunIfOver() {
    if (splitsRuns && !runs.back().kernels.empty())
      runs.emplace_back();
  }

  void onMessage(PtxasMessage message) {
    StringRef text = message.text;
    ++lineCount;
    if (text.starts_with("Compiling entry function '")) {
      onKernel(text);
    } else if (text.consume_front("Function properties for ")) {
      onProperties(text);
    } else if (text.starts_with("Used ") && text.contains(" registers")) {
      onUsage(text);
    } else if (numberBefore(text, " bytes gmem")) {
      startRunIfOver();
    } else if (!text.starts_with("Compile time") &&
               !text.starts_with("Overriding ")) {
      if (message.function.empty() ||
          !runs.back().findKernel(message.function) || !message.code.empty())
        startRunIfOver();
      message.logLine = lineNumber;
      runs.back().messages.push_back(std::move(message));
    }
  }

  void onKernel(StringRef text) {
    KernelLog &kernel = runs.back().kernels.emplace_back();
    kernel.name = quotedAfter(text, "function '").str();
    kernel.arch = quotedAfter(text, " for '").str();
    kernel.logLine = lineNumber;
    if (!open.empty())
      kernel.ambiguous = at(open.back()).ambiguous = true;
    open.emplace_back(runs.size() - 1, runs.back().kernels.size() - 1);
  }

  void onProperties(StringRef name) {
    bool isCallee = open.empty() || at(open.back()).name != name;
    owner.reset();
    ownerIsCaller = isCallee;
    // Under -c a function's lines come first, and no kernel can be charged.
    if (!runs.back().kernels.empty())
      owner = isCallee
                  ? KernelIndex(runs.size() - 1, runs.back().kernels.size() - 1)
                  : open.back();
    if (isCallee && owner && !open.empty())
      at(*owner).ambiguous = true;
  }

  void onFrame(StringRef text) {
    if (!owner)
      return;
    KernelLog &kernel = at(*std::exchange(owner, std::nullopt));
    auto add = [&](std::optional<uint64_t> &total, StringRef suffix) {
      if (std::optional<uint64_t> bytes = numberBefore(text, suffix))
        total = total.value_or(0) + *bytes;
    };
    add(kernel.spillStoreBytes, " bytes spill stores");
    add(kernel.spillLoadBytes, " bytes spill loads");
    if (!ownerIsCaller)
      add(kernel.stackBytes, " bytes stack frame");
  }

  void onUsage(StringRef text) {
    if (open.empty())
      return;
    KernelLog &kernel = at(open.pop_back_val());
    kernel.registers = numberBefore(text, " registers");
    // ptxas leaves out a zero.
    kernel.smemBytes = numberBefore(text, " bytes smem").value_or(0);
    if (std::optional<uint64_t> bytes =
            numberBefore(text, " bytes cumulative stack"))
      kernel.stackBytes = bytes;
  }

  bool splitsRuns;
  std::vector<PtxasRun> runs;
  /// Kernels whose "Used" line has not come.
  SmallVector<KernelIndex> open;
  /// Who is charged with the next frame line.
  std::optional<KernelIndex> owner;
  bool ownerIsCaller = false;
  unsigned lineNumber = 0, lineCount = 0;
};

} // namespace

std::vector<PtxasRun> kopt::parseBuildLog(StringRef text) {
  return LogParser(true).run(text);
}

PtxasRun kopt::parsePtxasLog(StringRef text) {
  std::vector<PtxasRun> runs = LogParser(false).run(text);
  return runs.empty() ? PtxasRun() : std::move(runs.front());
}
