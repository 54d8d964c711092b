//===- Report.h - What kopt found out about each kernel -------------------===//
//
// A number that is not known is std::nullopt. It is never 0, and never taken
// from another kernel. docs/report.md describes each field under its JSON key.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_REPORT_REPORT_H
#define KOPT_REPORT_REPORT_H

#include "kopt/Hardware/Arch.h"
#include "kopt/Support/SourceLocation.h"

#include "llvm/Support/raw_ostream.h"

#include <map>
#include <tuple>
#include <vector>

namespace kopt {

enum class Severity { Error, Warning, Remark };

struct Note {
  SourceLocation location;
  std::string message;
};

/// One diagnostic. `kopt explain` knows every `id`.
struct Finding {
  std::string id;
  Severity severity = Severity::Error;
  std::string kernel;
  SourceLocation location;
  std::string ptxasCode;
  std::string message;
  std::string fix;
  std::vector<Note> notes;
  /// For `invalid-input`, which kind of mistake it is.
  std::string cause = {};
};

/// A setmaxnreg instruction.
struct RegisterChange {
  enum Direction { Dec, Inc };
  Direction direction = Dec;
  unsigned count = 0;

  /// For example `inc 232`.
  std::string str() const;

  bool operator==(const RegisterChange &other) const {
    return direction == other.direction && count == other.count;
  }
};

enum class SetmaxnregStatus { Kept, Dropped, None, Unknown };
enum class PoolVerdict { Safe, Hangs, Unknown };
enum class WgmmaStatus { None, Pipelined, Serialized, Unknown };

/// A register split that the search for `auto` counts tried.
struct SplitTrial {
  /// The registers per thread of each role.
  std::vector<unsigned> counts;
  /// Null if ptxas refused or ignored the split.
  std::optional<uint64_t> spillBytes;
  bool serialized = false;
  bool chosen = false;
  /// If the register pool proof rejected the split, the id of its finding. Such
  /// a split is never passed to ptxas.
  std::string refusal = {};
};

struct SetmaxnregReport {
  SetmaxnregStatus status = SetmaxnregStatus::Unknown;
  std::optional<PoolVerdict> pool;
  /// The setmaxnreg instructions of the machine code, in address order.
  std::optional<std::vector<RegisterChange>> sass;
  /// The register counts that each warpgroup can hold, starting with its count
  /// at entry.
  std::vector<std::vector<unsigned>> warpgroups;
  std::vector<SplitTrial> trials;
};

struct SmemBuffer {
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  SourceLocation location;
  /// The half-open range of the kernel's ops, in program order, that spans the
  /// buffer's uses.
  std::optional<std::array<unsigned, 2>> lifetime;
};

/// A kernel argument as the source declares it.
struct KernelArgument {
  /// `scalar`, `pointer`, `memref`, `tensor_map`, or `bytes` for anything else
  /// that is passed by value.
  std::string kind;
  /// The MLIR type of a scalar or of a memref's elements.
  std::string type;
  /// How many entries of `parameterSizes` it takes.
  unsigned parameters = 1;
  /// For a memref. A dynamic size, stride or offset is null.
  std::vector<std::optional<int64_t>> shape, strides;
  std::optional<int64_t> offset;
  /// Whether a memref is row-major, even if its strides are dynamic.
  bool contiguous = false;
  /// For a tensor map. `shape` is the shape of its box, and a swizzle of 0
  /// means none.
  struct Box {
    unsigned swizzle = 0;
    uint64_t bytes = 0;
  };
  std::optional<Box> box = {};
  /// The name in the source, such as `rows` for `%rows`. Empty if there is
  /// none.
  std::string name = {};
  /// Whether the argument is marked `kopt.constant`.
  bool isConstant = false;
};

/// A range of consecutive warps that has a name in the source.
struct Role {
  std::string name;
  unsigned firstWarp = 0, warps = 0;
};

enum class SyncVerdict { Safe, Broken, Unknown, Conditional };

/// One action of a warp in the timeline that the HTML page draws.
struct TimelineMark {
  enum Kind { Wait, Arrival, Copy, Mma, Exit, Fault };
  Kind kind = Wait;
  /// In logical time: a mark is later than everything that it had to wait for.
  unsigned begin = 0, end = 0;
  /// The barrier that it acts on, if any.
  std::string barrier;
  std::string text;
  std::optional<unsigned> phase = {};
};

/// One row of the timeline. It shows one warp, which represents all warps that
/// behave alike.
struct TimelineLane {
  std::string name;
  std::vector<TimelineMark> marks;
};

/// The state of a group of warps at a deadlock.
struct HungWarps {
  enum State {
    /// The warps wait for a signal that no warp is left to send, or are part of
    /// a cycle of waits.
    Cause,
    /// The warps wait only because of the `Cause` warps.
    Waiting,
    Exited
  };
  State state = Waiting;
  std::string warps;
  SourceLocation location = {};
  /// What they wait for, and the warps that signal it.
  std::string awaits = {}, signallers = {};
};

/// The state of an mbarrier at a deadlock.
struct HungBarrier {
  std::string name;
  unsigned phase = 0;
  uint64_t arrivals = 0, count = 0, bytes = 0, expectedBytes = 0;
  /// The warp that arrived last.
  std::string lastArrival = {};
  bool isAwaited = false;
};

struct Hang {
  /// The counts that disagree, for example `64 commits, 65 waits`.
  std::string counts;
  std::vector<HungWarps> warps = {};
  std::vector<HungBarrier> barriers = {};
};

/// The smallest launch that shows a kernel's first fault.
struct Witness {
  std::string launch;
  /// The nearest launch without the fault. Empty if there is none.
  std::string cleanLaunch = {};
  std::string command = {};
  std::optional<Hang> hang = {};
};

struct SyncReport {
  SyncVerdict verdict = SyncVerdict::Unknown;
  /// Whether `safe` holds for every grid and all arguments.
  bool anyLaunch = false;
  /// The launches that the verdict is based on, or the first few of them.
  std::vector<std::string> launches;
  std::vector<std::string> assumes;
  /// What the check could not follow, if anything.
  std::string reason;
  /// Empty unless `Options::timeline` asks for it.
  std::vector<TimelineLane> timeline;
  /// The logical time at which `timeline` starts.
  unsigned timelineStart = 0;
  /// How many launches were tried to their end.
  unsigned launchCount = 0;
  /// Whether it is proven that no launch can hang.
  bool hangFree = false;
  /// The conditions under which the kernel fails, for example `hangs if length
  /// is 0`.
  std::vector<std::string> preconditions = {};
  /// What the verdict says nothing about.
  std::vector<std::string> notChecked = {};
  std::optional<Witness> witness = {};
  /// For a fully specified launch: how many blocks were executed to their end,
  /// and how many the grid has.
  std::optional<uint64_t> blocksChecked = {}, blocksInGrid = {};
};

struct BankConflict {
  SourceLocation location;
  /// How many passes the access takes for each one that it would take without
  /// conflicts.
  unsigned ways = 1;
  std::string fix;
};

/// A `kopt.require`.
struct Requirement {
  std::string message;
  SourceLocation location;
};

/// How a kernel writes the array that a parameter points to.
enum class ParameterWrite { None, Atomic, Store, Unknown };

struct KernelReport {
  std::string name;
  std::string file;
  std::string arch;
  SourceLocation location;
  std::optional<Dim3> block;
  bool blockAssumed = false;
  std::optional<Dim3> cluster;
  std::optional<unsigned> registerCount;
  std::optional<uint64_t> localMemorySize;
  std::optional<uint64_t> spillStoreBytes;
  std::optional<uint64_t> spillLoadBytes;
  std::optional<uint64_t> staticSmemBytes;
  std::optional<uint64_t> dynamicSmemBytes;
  /// Whether a launch may add bytes for `gpu.dynamic_shared_memory`.
  bool hasRuntimeSmem = false;
  std::optional<bool> needsSmemOptIn;
  std::optional<unsigned> blocksPerSm;
  std::optional<uint64_t> smemBytesToNextBlock;
  std::optional<std::vector<unsigned>> parameterSizes;
  std::optional<std::vector<KernelArgument>> arguments;
  std::optional<std::vector<SmemBuffer>> smem;
  std::string smemLayout;
  std::optional<bool> smemOptimal;
  SetmaxnregReport setmaxnreg;
  WgmmaStatus wgmma = WgmmaStatus::Unknown;
  bool relocatable = false;
  std::vector<Role> roles = {};
  /// Null if there is no PTX.
  std::optional<SyncReport> sync = {};
  /// Null unless every access was followed.
  std::optional<std::vector<BankConflict>> bankConflicts = {};
  /// The most columns of tensor memory that a block holds at once.
  std::optional<unsigned> tmemColumns = {};
  /// The buffers in tensor memory. Offsets and sizes are in columns.
  std::optional<std::vector<SmemBuffer>> tmem = {};
  /// The number of spill stores and loads, including those in the kernel's
  /// callees.
  std::optional<unsigned> spillInstructions = {};
  /// The types that the PTX declares, such as `f32`. For an array, its element
  /// type.
  std::optional<std::vector<std::string>> parameterTypes = {};
  /// The alignment that the kernel states for the address in each parameter, or
  /// 1 if it states none.
  std::optional<std::vector<unsigned>> parameterAlignments = {};
  std::optional<std::vector<ParameterWrite>> parameterWrites = {};
  std::vector<Requirement> requirements = {};
  /// Whether the kernel has a griddepcontrol.wait, which a dependent launch
  /// needs.
  std::optional<bool> waitsForPreviousGrid = {};
};

struct Report {
  std::string ptxasVersion;
  std::string ptxasPath;
  std::vector<KernelReport> kernels;
  std::vector<Finding> diagnostics;

  /// After a run: what the kernel printed, and the elements of each array that
  /// was asked for. An element is an exact number, `nan`, `inf` or `-inf`.
  std::optional<std::string> output = {};
  std::map<std::string, std::vector<std::string>> printed = {};

  /// Whether no diagnostic is an error.
  bool ok() const;
  /// 0 if `ok`, 2 for wrong usage or a broken toolchain, and otherwise 1.
  int exitStatus() const;
  const KernelReport *findKernel(llvm::StringRef name) const;
  void append(Report other);
};

void writeJson(const Report &report, llvm::raw_ostream &os);
llvm::Expected<Report> readJson(llvm::StringRef text);
void writeSarif(const Report &report, llvm::raw_ostream &os);
/// Writes one HTML page that needs no script and no other file.
void writeHtml(const Report &report, llvm::raw_ostream &os);
/// Writes the kernels as a table for a terminal.
void writeTable(const Report &report, llvm::raw_ostream &os);
/// Writes the diagnostics as a compiler would, quoting the source lines of
/// files that exist.
void writeDiagnostics(const Report &report, llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_REPORT_REPORT_H
