//===- Report.h - What kopt found out about each kernel -------------------===//
//
// A figure that is not known is std::nullopt, never 0 and never another
// kernel's. docs/report.md describes each field under its JSON key.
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

/// A split that the search for `auto` counts tried.
struct SplitTrial {
  /// One count for each role.
  std::vector<unsigned> counts;
  /// Null if ptxas refused or ignored the split.
  std::optional<uint64_t> spillBytes;
  bool serialized = false;
  bool chosen = false;
  /// The id of the finding with which the proof refused the split, which then
  /// never went to ptxas.
  std::string refusal = {};
};

struct SetmaxnregReport {
  SetmaxnregStatus status = SetmaxnregStatus::Unknown;
  std::optional<PoolVerdict> pool;
  /// In address order.
  std::optional<std::vector<RegisterChange>> sass;
  /// The counts that each warpgroup can hold, the entry count first.
  std::vector<std::vector<unsigned>> warpgroups;
  std::vector<SplitTrial> trials;
};

struct SmemBuffer {
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  SourceLocation location;
  /// The half-open range of the kernel's ops, in program order, that spans its
  /// uses.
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
  /// For a memref. Null where dynamic.
  std::vector<std::optional<int64_t>> shape, strides;
  std::optional<int64_t> offset;
  /// For a memref: it is row-major, even where its strides are dynamic.
  bool contiguous = false;
  /// For a tensor map, whose box is its `shape`. A swizzle of 0 is none.
  struct Box {
    unsigned swizzle = 0;
    uint64_t bytes = 0;
  };
  std::optional<Box> box = {};
  /// `rows` for `%rows`. Empty if the source gives it none.
  std::string name = {};
  /// It is marked `kopt.constant`.
  bool isConstant = false;
};

/// Some consecutive warps that the source gives a name.
struct Role {
  std::string name;
  unsigned firstWarp = 0, warps = 0;
};

enum class SyncVerdict { Safe, Broken, Unknown, Conditional };

/// One thing that a warp did in the run that a page draws.
struct TimelineMark {
  enum Kind { Wait, Arrival, Copy, Mma, Exit, Fault };
  Kind kind = Wait;
  /// In logical time: it is later than all that it had to wait for.
  unsigned begin = 0, end = 0;
  /// The barrier that it acts on, if any.
  std::string barrier;
  std::string text;
  std::optional<unsigned> phase = {};
};

/// One warp, which stands for all that do the same.
struct TimelineLane {
  std::string name;
  std::vector<TimelineMark> marks;
};

/// Some warps, as a deadlock leaves them.
struct HungWarps {
  enum State {
    /// They wait for something that nobody is left to do, or in a circle.
    Cause,
    /// They wait because of those.
    Waiting,
    Exited
  };
  State state = Waiting;
  std::string warps;
  SourceLocation location = {};
  /// What they wait for, and the warps that signal it.
  std::string awaits = {}, signallers = {};
};

/// An mbarrier, as a deadlock leaves it.
struct HungBarrier {
  std::string name;
  unsigned phase = 0;
  uint64_t arrivals = 0, count = 0, bytes = 0, expectedBytes = 0;
  /// The warp that arrived last.
  std::string lastArrival = {};
  bool isAwaited = false;
};

struct Hang {
  /// For example `64 commits, 65 waits`.
  std::string counts;
  std::vector<HungWarps> warps = {};
  std::vector<HungBarrier> barriers = {};
};

/// The smallest launch that shows a kernel's first fault.
struct Witness {
  std::string launch;
  /// The nearest that does not show it. Empty if there is none.
  std::string cleanLaunch = {};
  std::string command = {};
  std::optional<Hang> hang = {};
};

struct SyncReport {
  SyncVerdict verdict = SyncVerdict::Unknown;
  /// Whether `safe` holds for every grid and all arguments.
  bool anyLaunch = false;
  /// Those that the verdict rests on, or the first of them.
  std::vector<std::string> launches;
  std::vector<std::string> assumes;
  /// What could not be followed.
  std::string reason;
  /// Empty unless `Options::timeline` asks for it.
  std::vector<TimelineLane> timeline;
  /// The logical time at which it starts.
  unsigned timelineStart = 0;
  /// How many launches were tried to their end.
  unsigned launchCount = 0;
  /// No launch at all can hang.
  bool hangFree = false;
  /// For example `hangs if length is 0`.
  std::vector<std::string> preconditions = {};
  /// What the verdict says nothing about.
  std::vector<std::string> notChecked = {};
  std::optional<Witness> witness = {};
  /// For a launch that is given whole: how many of its blocks were executed to
  /// their end, and how many it has.
  std::optional<uint64_t> blocksChecked = {}, blocksInGrid = {};
};

struct BankConflict {
  SourceLocation location;
  /// How many passes the access takes, where one could do.
  unsigned ways = 1;
  std::string fix;
};

/// A `kopt.require`.
struct Requirement {
  std::string message;
  SourceLocation location;
};

/// What a kernel does to the array that a parameter leads to.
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
  /// Null where there is no PTX.
  std::optional<SyncReport> sync = {};
  /// Null unless every access was followed.
  std::optional<std::vector<BankConflict>> bankConflicts = {};
  /// The most columns of tensor memory that a block holds at once.
  std::optional<unsigned> tmemColumns = {};
  /// As `smem`, in columns.
  std::optional<std::vector<SmemBuffer>> tmem = {};
  /// The stores and loads that spill, with those of its callees.
  std::optional<unsigned> spillInstructions = {};
  /// As the PTX declares them, such as `f32`. An array has its elements'.
  std::optional<std::vector<std::string>> parameterTypes = {};
  /// What the kernel states of the address in each parameter, or else 1.
  std::optional<std::vector<unsigned>> parameterAlignments = {};
  std::optional<std::vector<ParameterWrite>> parameterWrites = {};
  std::vector<Requirement> requirements = {};
  /// Whether it has a griddepcontrol.wait, which a dependent launch needs.
  std::optional<bool> waitsForPreviousGrid = {};
};

struct Report {
  std::string ptxasVersion;
  std::string ptxasPath;
  std::vector<KernelReport> kernels;
  std::vector<Finding> diagnostics;

  /// After a run: what the kernel has printed, and the elements of each array
  /// that was asked for. Those are exact numbers, or `nan`, `inf` or `-inf`.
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
/// One page that needs no script and no other file.
void writeHtml(const Report &report, llvm::raw_ostream &os);
/// The kernels, as a table for people.
void writeTable(const Report &report, llvm::raw_ostream &os);
/// The diagnostics in a compiler's form, quoting source files that exist.
void writeDiagnostics(const Report &report, llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_REPORT_REPORT_H
