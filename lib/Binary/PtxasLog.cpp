//===- PtxasLog.cpp - What ptxas printed, alone or inside a build log -----===//

#include "Binary/PtxasLog.h"

#include "Binary/LogRecords.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

const KernelLog *PtxasRun::findKernel(StringRef name) const {
  auto found = find_if(
      kernels, [&](const KernelLog &kernel) { return kernel.name == name; });
  return found == kernels.end() ? nullptr : &*found;
}

/// Reads the number before `unit` in a list such as `Used 8 registers, 16 bytes
/// smem`.
static std::optional<uint64_t> quantityIn(StringRef list, StringRef unit) {
  for (StringRef item : split(list, ','))
    if (std::optional<uint64_t> quantity = LooseReader(item).takeQuantity(unit))
      return quantity;
  return std::nullopt;
}

static std::string unwrapped(StringRef text) {
  return join(split(text.trim(), '\n'), "");
}

static std::string quotedAfter(StringRef text, StringRef words) {
  LooseReader reader(text);
  return reader.skipPast(words) && reader.rest.contains('\'')
             ? unwrapped(reader.rest.split('\'').first)
             : "";
}

static PtxasMessage readMessage(const LogRecord &record, StringRef text) {
  PtxasMessage message;
  message.isError = record.isError;
  message.code = record.code;
  message.logLine = record.logLine;
  message.ptxLine = record.ptxLine;
  message.text = join(
      map_range(split(text, '\n'), [](StringRef line) { return line.trim(); }),
      " ");
  message.known = classifyPtxasMessage(message.text);
  if (message.known && message.known->rule == Rule::SetmaxnregDropped)
    return message;
  message.function = quotedAfter(text, "function '");
  if (LooseReader reader(text);
      message.function.empty() && reader.skipPast("in function"))
    message.function = unwrapped(reader.rest.split('.').first);
  if (LooseReader reader(text); !message.ptxLine && text.contains(" line ")) {
    reader.rest = text.split(" line ").second;
    message.ptxLine = reader.takeNumber().value_or(0);
  }
  return message;
}

static bool isWhole(const PtxasMessage &message) {
  StringRef text = message.text;
  if (!message.known || text.count('\'') % 2 ||
      text.count('(') > text.count(')'))
    return false;
  switch (message.known->rule) {
  case Rule::SetmaxnregDropped:
    return text.ends_with(".") ||
           message.known->kind != NoteKind::DroppedOtherwise;
  case Rule::WgmmaSerialized:
  case Rule::PtxasNote:
    return !message.function.empty();
  case Rule::UnsupportedOnTarget:
    return text.contains("or higher") || text.contains("or later") ||
           text.rtrim('.').ends_with("'");
  default:
    return text.find_last_of("').") == text.size() - 1;
  }
}

/// Reads a message that may have been wrapped, from the fewest lines that make
/// it complete.
static PtxasMessage readMessage(const LogRecord &record) {
  constexpr unsigned kMostLinesToKnow = 8, kMostLines = 128;
  StringRef text = record.text;
  size_t end = text.find('\n');
  PtxasMessage first = readMessage(record, text.take_front(end)),
               longer = first;
  for (unsigned lines = 1; !isWhole(longer); ++lines) {
    bool isInName = StringRef(longer.text).count('\'') % 2;
    if (end == StringRef::npos ||
        lines >= (isInName ? kMostLines : kMostLinesToKnow))
      return first;
    end = text.find('\n', end + 1);
    longer = readMessage(record, text.take_front(end));
    if (!first.known && longer.known)
      first = longer;
  }
  return longer;
}

/// The name that `text` starts with. A mangled name has no spaces, so any
/// following lines without spaces continue it.
static std::string nameAtStartOf(StringRef text) {
  auto [name, rest] = text.ltrim().split('\n');
  std::string whole = name.trim().str();
  for (StringRef line : split(rest, '\n')) {
    if (!all_of(line.trim(),
                [](char letter) { return isAlnum(letter) || letter == '_'; }))
      break;
    whole += line.trim();
  }
  return whole;
}

namespace {

/// ptxas names a kernel once, and the lines that follow name nothing. Where a
/// parallel build has two kernels open at once, such a line is attributed to
/// neither.
class LogParser {
public:
  explicit LogParser(bool splitsRuns) : splitsRuns(splitsRuns), runs(1) {}

  std::vector<PtxasRun> run(StringRef text) {
    std::vector<LogRecord> records = findLogRecords(text);
    if (records.empty())
      return {};
    for (const LogRecord &record : records)
      read(record);
    for (PtxasRun &run : runs) {
      run.isInParallelBuild = isParallel;
      for (KernelLog &kernel : run.kernels)
        if (kernel.ambiguous)
          kernel.registers = kernel.stackBytes = kernel.smemBytes = {};
    }
    for (const Frame &frame : frames)
      attributeFrame(frame);
    return std::move(runs);
  }

private:
  using KernelIndex = std::pair<size_t, size_t>;

  /// A function's stack and spills.
  struct Frame {
    enum Kind { OfKernel, OfCallee, OfWarning } kind = OfCallee;
    std::string function;
    size_t run = 0;
    std::optional<KernelIndex> owner;
    std::optional<uint64_t> stackBytes, storeBytes, loadBytes;
    unsigned logLine = 0;
  };

  KernelLog &at(KernelIndex index) {
    return runs[index.first].kernels[index.second];
  }
  KernelIndex lastKernel() const {
    return {runs.size() - 1, runs.back().kernels.size() - 1};
  }

  void read(const LogRecord &record) {
    LooseReader reader(record.text);
    bool followsFrame = std::exchange(wasFrame, false);
    if (reader.take("Compiling entry function '")) {
      onKernel(record);
    } else if (reader.take("Function properties for")) {
      onProperties(reader.rest);
    } else if (reader.takeQuantity("bytes stack frame") ||
               reader.takeQuantity("bytes spill stores")) {
      onFrame(record);
    } else if (reader.takeQuantity("bytes gmem")) {
      startRunIfOver();
    } else if (reader.take("Compile time")) {
      isParallel |= !open.empty();
    } else if (reader.take("Registers are spilled") && !record.isError) {
      startRunIfOver();
      expectFrame({Frame::OfWarning, quotedAfter(record.text, "function '")});
    } else if (LooseReader usage(record.text);
               usage.take("Used") && usage.takeQuantity("registers")) {
      onUsage(record, followsFrame);
    } else if (!reader.take("Overriding")) {
      onMessage(readMessage(record));
    }
  }

  /// Starts a new run if the current one has kernels, because ptxas prints its
  /// notes and the gmem line before all of its kernels.
  void startRunIfOver() {
    isParallel |= !open.empty();
    if (splitsRuns && !runs.back().kernels.empty())
      runs.emplace_back();
  }

  void onMessage(PtxasMessage message) {
    if (message.function.empty() || !runs.back().findKernel(message.function) ||
        !message.code.empty())
      startRunIfOver();
    runs.back().messages.push_back(std::move(message));
  }

  void openKernel(std::string name, unsigned logLine) {
    KernelLog &kernel = runs.back().kernels.emplace_back();
    kernel.name = name.empty() ? kUnnamedKernel.str() : std::move(name);
    kernel.logLine = logLine;
    if (!open.empty())
      isParallel = kernel.ambiguous = at(open.back()).ambiguous = true;
    open.push_back(lastKernel());
  }

  void onKernel(const LogRecord &record) {
    openKernel(quotedAfter(record.text, "function '"), record.logLine);
    at(open.back()).arch = quotedAfter(record.text, "' for '");
  }

  void onProperties(StringRef text) {
    if (LooseReader reader(text);
        !open.empty() && reader.take(at(open.back()).name) &&
        (reader.rest.empty() || isSpace(reader.rest.front())))
      return expectFrame(
          {Frame::OfKernel, at(open.back()).name, 0, open.back()});
    Frame frame{Frame::OfCallee, nameAtStartOf(text)};
    // Under -c a function's lines come first, and belong to no kernel.
    if (!runs.back().kernels.empty())
      frame.owner = lastKernel();
    if (!open.empty())
      isParallel = at(open.back()).ambiguous = true;
    expectFrame(std::move(frame));
  }

  void expectFrame(Frame frame) {
    // If two functions await their frame lines, neither line can be attributed.
    if (awaitedFrames++) {
      isParallel = true;
      for (KernelIndex kernel : open)
        at(kernel).ambiguous = true;
      frame = {};
    }
    awaited = std::move(frame);
  }

  void onFrame(const LogRecord &record) {
    Frame frame = std::exchange(awaited, {});
    if (awaitedFrames)
      --awaitedFrames;
    else if (!open.empty())
      frame = {Frame::OfKernel, at(open.back()).name, 0, open.back()};
    frame.run = runs.size() - 1;
    frame.logLine = record.logLine;
    frame.stackBytes = quantityIn(record.text, "bytes stack frame");
    frame.storeBytes = quantityIn(record.text, "bytes spill stores");
    frame.loadBytes = quantityIn(record.text, "bytes spill loads");
    wasFrame = frame.kind != Frame::OfWarning;
    frames.push_back(std::move(frame));
  }

  void onUsage(const LogRecord &record, bool followsFrame) {
    // A fragment may start after the line that opens its kernel.
    if (open.empty()) {
      openKernel(followsFrame ? frames.back().function : "", record.logLine);
      if (followsFrame) {
        frames.back().kind = Frame::OfKernel;
        frames.back().owner = open.back();
      }
    }
    awaitedFrames = std::min<size_t>(awaitedFrames, open.size() - 1);
    KernelLog &kernel = at(open.pop_back_val());
    LooseReader reader(record.text);
    reader.take("Used");
    kernel.registers = reader.takeNumber();
    // ptxas leaves out a zero.
    kernel.smemBytes = quantityIn(record.text, "bytes smem").value_or(0);
    kernel.stackBytes = quantityIn(record.text, "bytes cumulative stack");
  }

  void attributeFrame(const Frame &frame) {
    bool spills = frame.storeBytes > 0u || frame.loadBytes > 0u;
    // A callee follows its kernel, unless another process wrote in between.
    bool isOwned = frame.owner && !at(*frame.owner).ambiguous &&
                   (frame.kind == Frame::OfKernel || !isParallel);
    if (isOwned) {
      KernelLog &kernel = at(*frame.owner);
      auto add = [](std::optional<uint64_t> &total,
                    std::optional<uint64_t> bytes) {
        if (bytes)
          total = total.value_or(0) + *bytes;
      };
      add(kernel.spillStoreBytes, frame.storeBytes);
      add(kernel.spillLoadBytes, frame.loadBytes);
      if (frame.kind == Frame::OfKernel && !kernel.stackBytes)
        kernel.stackBytes = frame.stackBytes;
    } else if (spills && !isRepeated(frame)) {
      bool isOwnerAmbiguous = frame.kind == Frame::OfKernel;
      runs[frame.run].straySpills.push_back(
          {isOwnerAmbiguous ? "" : frame.function, frame.storeBytes.value_or(0),
           frame.loadBytes.value_or(0), frame.logLine});
    }
  }

  /// With -v, ptxas prints the byte counts of a spill warning a second time.
  bool isRepeated(const Frame &frame) const {
    return frame.kind == Frame::OfWarning &&
           any_of(frames, [&](const Frame &other) {
             return other.kind != Frame::OfWarning &&
                    other.function == frame.function;
           });
  }

  bool splitsRuns;
  std::vector<PtxasRun> runs;
  /// Kernels whose "Used" line has not come.
  SmallVector<KernelIndex> open;
  std::vector<Frame> frames;
  /// What is known of the next line with a stack frame, and how many such lines
  /// are expected.
  Frame awaited;
  size_t awaitedFrames = 0;
  bool wasFrame = false, isParallel = false;
};

} // namespace

std::vector<PtxasRun> kopt::parseBuildLog(StringRef text) {
  return LogParser(true).run(text);
}

PtxasRun kopt::parsePtxasLog(StringRef text) {
  std::vector<PtxasRun> runs = LogParser(false).run(text);
  return runs.empty() ? PtxasRun() : std::move(runs.front());
}
