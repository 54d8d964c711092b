//===- Ptx.h - A PTX module, or a piece of inline assembly ----------------===//
//
// This is kopt's only reader of PTX. It resolves names to their declarations
// and evaluates constant expressions. It leaves it to ptxas to say whether an
// instruction is valid, and marks an operand that it cannot read as
// `Unreadable`.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PTX_PTX_H
#define KOPT_LIB_PTX_PTX_H

#include "Hardware/LaunchBounds.h"
#include "kopt/Report/Report.h"

#include "llvm/ADT/StringMap.h"

#include <deque>
#include <map>

namespace kopt {

/// A declaration in any state space but `.reg`.
struct PtxVariable {
  enum Space { Global, Constant, Shared, Local, Parameter };
  llvm::StringRef name;
  Space space = Global;
  bool isExtern = false;
  /// For a kernel's own parameter, its position.
  std::optional<unsigned> kernelParameter;
  /// How many earlier variables have this name, in other scopes.
  unsigned sameNameIndex = 0;
  /// 0 for an array of no stated size.
  uint64_t bytes = 0;
  unsigned alignment = 1;
  /// How many variables are declared before it.
  unsigned index = 0;
  bool isInFunction = false;
  /// Such as `f32`. For an array, the type of its elements.
  llvm::StringRef type = {};
  /// For a parameter, what `.ptr.align` says about the address that it holds.
  unsigned pointeeAlignment = 1;
  /// The sizes of an array, outermost first, and then the length of a vector.
  llvm::SmallVector<uint64_t, 1> shape = {};
  /// The text after its `=`.
  llvm::StringRef initializer = {};

  std::string uniqueName() const {
    return name.str() +
           (sameNameIndex ? "#" + std::to_string(sameNameIndex) : "");
  }
};

/// One scalar register, or one element of a vector register.
struct PtxRegister {
  llvm::StringRef name;
  unsigned bits = 0;
};

struct PtxOperand {
  enum Kind {
    /// Text that the reader does not understand.
    Unreadable,
    Register,
    Variable,
    /// A special register, a label, a function, or a name that is not declared.
    Symbol,
    Integer,
    Float,
    /// `_`
    Sink,
    /// `[base + offset]`, or `[map, {coordinates}]`.
    Address,
    /// `{a, b}`, `(a, b)`, `a|b`, or a vector register.
    List,
  };
  Kind kind = Unreadable;
  /// `!p`
  bool negated = false;
  /// `-a`, which only vmad takes.
  bool hasMinus = false;
  /// For a register, its index in `PtxFunction::registers`.
  unsigned index = 0;
  const PtxVariable *variable = nullptr;
  /// An integer, or the offset that is added to a name.
  uint64_t value = 0;
  /// For a symbol, its name and what follows it: `%tid` and `x`.
  llvm::StringRef text, component;
  std::vector<PtxOperand> parts;

  /// The parts of a list, or else the operand itself.
  llvm::ArrayRef<PtxOperand> elements() const {
    return kind == List ? llvm::ArrayRef(parts) : llvm::ArrayRef(*this);
  }
  /// Visits the operand and all its parts.
  void walk(llvm::function_ref<void(const PtxOperand &)> visit) const;
};

/// A `.loc` directive.
struct PtxSourcePoint {
  unsigned file = 0, line = 0, column = 0;
};

struct PtxInstruction {
  llvm::StringRef mnemonic;
  /// Without their dots: `ge` and `u32` for `setp.ge.u32`.
  llvm::SmallVector<llvm::StringRef, 3> modifiers;
  std::optional<PtxOperand> guard;
  std::vector<PtxOperand> operands;
  /// For a branch, the instructions that it can go to.
  llvm::SmallVector<unsigned, 1> targets;
  /// The bytes from the mnemonic up to the semicolon.
  size_t begin = 0, end = 0;
  unsigned line = 0, column = 0, lastLine = 0;
  PtxSourcePoint source;
  /// The innermost frame of inlined calls that holds the instruction, as an
  /// index into `PtxModule::frames`. 0 for none.
  unsigned frame = 0;

  bool has(llvm::StringRef modifier) const {
    return llvm::is_contained(modifiers, modifier);
  }
  /// Whether the mnemonic and the first modifiers are these: `cp.async`.
  bool is(llvm::StringRef opcode) const;
  std::string opcode() const;
  /// The elements of the first operand, which holds the results if there are
  /// any.
  llvm::ArrayRef<PtxOperand> results() const {
    return operands.empty() ? llvm::ArrayRef<PtxOperand>()
                            : operands.front().elements();
  }
  /// How many registers its longest vector operand has, or 0.
  size_t widestVector() const;
  bool isWgmma() const { return is("wgmma.mma_async"); }
  /// For a call, the position of the operand that names the function.
  size_t calleePosition() const;
  /// Empty unless it is a call.
  llvm::StringRef callee() const;
  /// Null also for a count that is not a constant.
  std::optional<RegisterChange> asRegisterChange() const;
  /// Whether the next instruction can follow it.
  bool fallsThrough() const;
};

struct PtxFunction {
  llvm::StringRef name;
  bool isKernel = false;
  /// Each is a register, a list of them, or a variable.
  std::vector<PtxOperand> results, parameters;
  LaunchBounds bounds;
  std::optional<Dim3> cluster;
  /// With `.blocksareclusters`, the grid of a launch counts clusters.
  bool gridCountsClusters = false;
  /// `.explicitcluster`, and `.maxclusterrank` or else 0.
  bool needsCluster = false;
  unsigned maxClusterBlocks = 0;
  /// The first of its directives that kopt does not know.
  llvm::StringRef unknownDirective = {};
  /// Only the registers that the function mentions.
  std::vector<PtxRegister> registers;
  std::vector<PtxInstruction> body;
  unsigned line = 0, column = 0;
  /// Offsets in the text: the range of `.maxntid` with its sizes, and the
  /// body's opening brace.
  size_t maxBlockBegin = 0, maxBlockEnd = 0, bodyOffset = 0;

  /// The instructions that can run from `start` on, without passing one for
  /// which `stops` holds.
  std::vector<unsigned> reachableFrom(
      unsigned start,
      llvm::function_ref<bool(const PtxInstruction &)> stops = nullptr) const;
};

class PtxModule {
public:
  /// `file` is the name for locations that no `.loc` covers.
  static llvm::Expected<std::unique_ptr<PtxModule>> parse(std::string text,
                                                          llvm::StringRef file);
  /// Reads statements as the body of the module's one function. Operand N is
  /// written `%N`, has the given bits, and is that function's parameter N.
  static llvm::Expected<std::unique_ptr<PtxModule>>
  parseAssembly(std::string text, llvm::ArrayRef<unsigned> operandBits);
  static bool looksLikePtx(llvm::StringRef text);

  std::string file;
  Arch target;
  bool isDebug = false;
  /// Only the functions that have a body.
  std::vector<PtxFunction> functions;

  /// Follows `.alias`.
  const PtxFunction *findFunction(llvm::StringRef name) const;
  /// The kernel, and each function that it can call directly or through others.
  std::vector<const PtxFunction *> callTreeOf(const PtxFunction &kernel) const;
  /// The setmaxnreg instructions in that tree, dead or not.
  std::vector<const PtxInstruction *>
  registerChangesOf(const PtxFunction &kernel) const;
  const PtxInstruction *instructionAt(unsigned line) const;
  const PtxFunction *functionAt(unsigned line) const;

  const std::deque<PtxVariable> &allVariables() const { return variables; }

  /// What follows the instruction on its line, comments included.
  llvm::StringRef restOfLine(const PtxInstruction &instruction) const {
    return llvm::StringRef(source).substr(instruction.end).split('\n').first;
  }
  bool hasSourceLines() const { return !sourceFiles.empty(); }
  SourceLocation locationOf(const PtxInstruction &instruction) const;
  SourceLocation locationOf(const PtxFunction &function) const;
  /// For the instruction at an offset: its own location, and then each call
  /// that was inlined on the way to it.
  std::vector<SourceLocation> framesAt(size_t offset) const;

  // An edit changes the module and its text alike, and every line keeps its
  // number. So nothing is ever parsed twice.

  /// Adds directives for the bounds that the kernel lacks. An exact block
  /// replaces an upper bound.
  void addBounds(const PtxFunction &kernel, const LaunchBounds &bounds);
  /// Removes a `.maxnreg` that `addBounds` has added.
  void removeRegisterBound(const PtxFunction &kernel);
  void setRegisterChange(const PtxInstruction &setmaxnreg,
                         RegisterChange change);
  /// The input with its edits. Bytes that are not ASCII become `?`, because
  /// ptxas rejects them even in a comment.
  std::string text() const;

private:
  friend class PtxParser;
  struct Edit {
    size_t end = 0;
    std::string text;
  };

  struct Frame {
    PtxSourcePoint point;
    unsigned caller = 0;
    PtxSourcePoint outermost;
  };

  std::vector<Frame> frames = {{}};
  /// Every StringRef points into this.
  std::string source;
  /// By the offset at which each begins.
  std::map<size_t, Edit> edits;
  std::deque<PtxVariable> variables;
  std::map<unsigned, std::string> sourceFiles;
  llvm::StringMap<unsigned> functionIndices;
  llvm::StringMap<llvm::StringRef> aliases;
};

/// Whether the name is that of printf, assert, malloc or free.
bool isSystemCall(llvm::StringRef name);

} // namespace kopt

#endif // KOPT_LIB_PTX_PTX_H
