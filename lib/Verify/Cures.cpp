//===- Cures.cpp - The causes and fixes of ptxas's messages ---------------===//

#include "Verify/Cures.h"

#include "Ptx/PtxasOptions.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/VersionTuple.h"

using namespace kopt;
using namespace llvm;

static bool isFromMlir(const Evidence &evidence) {
  return !evidence.plans.empty();
}

static bool isForDebugging(const Evidence &evidence) {
  ArrayRef<std::string> arguments = evidence.ptxasArguments;
  if (findPtxasOption(arguments, {"dopt"}))
    return false;
  return (evidence.ptx && evidence.ptx->isDebug) ||
         findPtxasOption(arguments, {"g", "device-debug"}) ||
         (evidence.log &&
          any_of(evidence.log->messages, [](const PtxasMessage &message) {
            return message.known && message.known->kind == NoteKind::Debug;
          }));
}

bool kopt::isUnoptimized(const Evidence &evidence) {
  return isForDebugging(evidence) ||
         is_contained(evidence.ptxasArguments, "-O0") ||
         findPtxasOption(evidence.ptxasArguments, {"O", "opt-level"}) == "0";
}

static StringRef between(StringRef text, StringRef start, char end) {
  return text.split(start).second.split(end).first.trim();
}

std::optional<Arch> kopt::refusedTargetOf(const PtxasMessage &message) {
  if (!message.known ||
      !is_contained({NoteKind::NotOnTarget, NoteKind::NotOnChip},
                    message.known->kind))
    return std::nullopt;
  // A wrapped line may have put a space anywhere.
  std::string text = join(split(message.text, ' '), "");
  return Arch::parse(StringRef(text).rsplit('\'').first.rsplit('\'').second);
}

/// The nearest target that has the instruction, for the instructions that need
/// a suffix such as `a`.
static std::optional<Arch> nearestTargetWith(StringRef text, Arch refused) {
  if (text.contains("wgmma"))
    return Arch{90, 'a'};
  if (text.contains("tcgen05"))
    return Arch{refused.sm >= 100 && refused.sm < 120 ? refused.sm : 100, 'a'};
  if (text.contains("setmaxnreg"))
    return Arch{std::max(refused.sm, 90u), 'a'};
  return std::nullopt;
}

static std::string cureTarget(const PtxasMessage &message,
                              const Evidence &evidence) {
  std::optional<Arch> refused = refusedTargetOf(message);
  std::optional<Arch> needed =
      refused ? nearestTargetWith(message.text, *refused) : std::nullopt;
  if (!needed || needed == refused)
    return message.known->cure.str();
  if (isFromMlir(evidence))
    return "compile for " + needed->name();
  if (needed->sm != refused->sm)
    return formatv("build this kernel for {0} and not for {1}, or keep the "
                   "code inside `#if __CUDA_ARCH__ == {2}0`",
                   needed->name(), refused->name(), needed->sm);
  return formatv("the PTX must have `.target sm_{0}a`: give nvcc `-gencode "
                 "arch=compute_{0}a,code=sm_{0}a` alone, because its -arch "
                 "also builds PTX for plain compute_{0}",
                 needed->sm);
}

/// Reads `Unsupported .version 9.4; current version is '9.0'`.
static std::string cureNewerPtx(StringRef text) {
  VersionTuple version;
  std::ignore = version.tryParse(between(text, ".version", ';'));
  unsigned minor = version.getMinor().value_or(0);
  // CUDA 12.6 brought no new PTX, so the two numbers differ by one from there.
  std::string release =
      version.getMajor() == 8
          ? formatv("CUDA 12.{0} or later", minor + (minor > 5)).str()
      : version.getMajor() == 9 ? formatv("CUDA 13.{0} or later", minor).str()
                                : "the CUDA release that wrote this PTX";
  return "use the ptxas of " + release +
         " (`pip install -U nvidia-cuda-nvcc` has the newest, and KOPT_PTXAS "
         "names it to kopt), or write the PTX with an older compiler";
}

/// Reads `too much shared data (0xc980 bytes, 0xc000 max)`.
static std::optional<std::pair<uint64_t, uint64_t>>
sharedBytesIn(const PtxasMessage &message) {
  if (!message.known || message.known->kind != NoteKind::TooMuchShared)
    return std::nullopt;
  std::string text = join(split(message.text, ' '), "");
  StringRef rest = StringRef(text).rsplit("(0x").second;
  auto [usedText, mostText] = rest.split("bytes,0x");
  uint64_t used = 0, most = 0;
  if (usedText.getAsInteger(16, used) ||
      mostText.split("max").first.getAsInteger(16, most))
    return std::nullopt;
  return std::pair(used, most);
}

static std::string cureSharedSize(const PtxasMessage &message,
                                  const Evidence &evidence) {
  auto bytes = sharedBytesIn(message);
  if (bytes && bytes->second > kSmemBytesWithoutOptIn)
    return "use less shared memory: no launch on this chip gets more";
  if (isFromMlir(evidence))
    return "use less static shared memory, or allocate it with kopt.smem.alloc";
  return "make the array dynamic (`extern __shared__`), pass its size at the "
         "launch, and allow that size with cudaFuncSetAttribute and "
         "cudaFuncAttributeMaxDynamicSharedMemorySize";
}

std::string kopt::causeOf(const PtxasMessage &message,
                          const Evidence &evidence) {
  if (auto bytes = sharedBytesIn(message))
    return formatv("the kernel has {0} bytes of static shared memory, and the "
                   "most is {1}",
                   bytes->first, bytes->second);
  std::string words = message.known && !message.known->cause.empty()
                          ? message.known->cause.str()
                          : message.text;
  // Without optimisation, ptxas's own reason is only a side effect of that.
  if (message.known && message.known->rule == Rule::WgmmaSerialized &&
      isUnoptimized(evidence))
    words = "optimisation is off";
  return message.code.empty() ? words : words + " (" + message.code + ")";
}

/// Empty where the rule's general fix also suits MLIR.
static StringRef cureInMlir(NoteKind kind) {
  switch (kind) {
  case NoteKind::Relocatable:
    return "assemble this kernel as a whole program, and bring its callees in "
           "with --link";
  case NoteKind::ExternCall:
    return "call the function directly, and define it in this module or in a "
           "file for --link; on sm_120, direct TMA loads to shared::cta, as "
           "shared::cluster makes a hidden call";
  case NoteKind::NoEntryCount:
    return "state the block size, and let kopt add the launch bounds that fix "
           "the register count";
  case NoteKind::SerializedByAccumulatorRead:
    return "read accumulators only after the wait; `kopt.wgmma.wait` ties them "
           "to it";
  case NoteKind::SerializedByAccumulatorWrite:
    return "start a loop's accumulator from zeros, and change it only after "
           "`kopt.wgmma.wait 0`, and then "
           "pass it through `kopt.wgmma.fence`; with upstream's ops, start it "
           "as `ub.poison` and let the first wgmma not accumulate";
  case NoteKind::InjectedWait:
    return "wait before the use; `kopt.wgmma.wait` keeps reads from moving "
           "above it";
  case NoteKind::UnresolvedExtern:
    return "define it in this module, or in a file for --link";
  default:
    return "";
  }
}

std::string kopt::cureOf(const PtxasMessage &message,
                         const Evidence &evidence) {
  if (!message.known)
    return "";
  const PtxasNoteInfo &note = *message.known;
  if (note.rule == Rule::WgmmaSerialized && isUnoptimized(evidence))
    return isForDebugging(evidence) ? infoOf(NoteKind::Debug).cure.str()
                                    : "assemble without -O0";
  switch (note.kind) {
  case NoteKind::NotOnTarget:
  case NoteKind::NotOnChip:
    return cureTarget(message, evidence);
  case NoteKind::PtxTooNew:
    return cureNewerPtx(message.text);
  case NoteKind::TooMuchShared:
    return cureSharedSize(message, evidence);
  case NoteKind::Relocatable:
    if (findPtxasOption(evidence.ptxasArguments, {"Ofast-compile", "Ofc"})
            .value_or("0") != "0")
      return "assemble this kernel without --Ofast-compile";
    break;
  default:
    break;
  }
  StringRef own = isFromMlir(evidence) ? cureInMlir(note.kind) : "";
  return (own.empty() ? StringRef(note.cure) : own).str();
}
