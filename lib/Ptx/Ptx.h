//===- Ptx.h - A PTX module, read as far as kopt needs --------------------===//
//
// The reader finds functions, their bounds, their instructions and their
// control flow. It leaves it to ptxas to say whether an instruction is valid.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PTX_PTX_H
#define KOPT_LIB_PTX_PTX_H

#include "Proofs/Registers/RegisterPool.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace kopt {

/// A `.loc` directive.
struct PtxSourcePoint {
  unsigned file = 0, line = 0, column = 0;
};

struct PtxInstruction {
  /// With its modifiers: `setp.ge.u32`.
  llvm::StringRef opcode;
  llvm::StringRef predicate;
  bool negated = false;
  /// The text up to the semicolon.
  llvm::StringRef operandText;
  /// The innermost braces around it.
  unsigned scope = 0;
  /// For a branch, the instructions that it can go to.
  llvm::SmallVector<unsigned, 1> targets;
  unsigned line = 0, column = 0;
  PtxSourcePoint source;

  llvm::StringRef mnemonic() const { return opcode.split('.').first; }
  bool has(llvm::StringRef modifier) const;
  bool isWgmma() const { return opcode.starts_with("wgmma.mma_async"); }
  /// Split at the commas outside brackets.
  llvm::SmallVector<llvm::StringRef> operands() const;
  /// The operand that names the function, for a call.
  llvm::StringRef callee() const;
  std::optional<RegisterChange> asRegisterChange() const;
  /// Whether the next instruction can follow it.
  bool fallsThrough() const;
};

struct PtxScope {
  unsigned parent = 0;
  /// Widths in bits. `%r<8>` is entered as `%r<`.
  llvm::StringMap<unsigned> registers;
};

struct PtxFunction {
  llvm::StringRef name;
  bool isKernel = false;
  llvm::SmallVector<llvm::StringRef> results, parameters;
  LaunchBounds bounds;
  std::optional<Dim3> cluster;
  std::vector<PtxInstruction> body;
  std::vector<PtxScope> scopes;
  unsigned line = 0, column = 0;
  /// The opening brace, before which directives can be added.
  size_t bodyOffset = 0;
};

class PtxModule {
public:
  /// `file` is the name for locations that no `.loc` covers.
  static llvm::Expected<std::unique_ptr<PtxModule>> parse(std::string text,
                                                          llvm::StringRef file);
  static bool looksLikePtx(llvm::StringRef text);

  /// The input, less any bytes that are not ASCII, which ptxas rejects even in
  /// a comment.
  std::string text;
  std::string file;
  Arch target;
  bool isDebug = false;
  /// Those that have a body.
  std::vector<PtxFunction> functions;
  llvm::SmallVector<llvm::StringRef> dynamicSharedArrays;

  const PtxFunction *findFunction(llvm::StringRef name) const;
  /// The kernel, and each function that it can call directly or through others.
  std::vector<const PtxFunction *> callTreeOf(const PtxFunction &kernel) const;
  /// The setmaxnreg instructions in that tree, dead or not.
  std::vector<const PtxInstruction *>
  registerChangesOf(const PtxFunction &kernel) const;
  const PtxInstruction *instructionAt(unsigned line) const;
  const PtxFunction *functionAt(unsigned line) const;

  SourceLocation locationOf(const PtxInstruction &instruction) const;
  SourceLocation locationOf(const PtxFunction &function) const;

private:
  friend class PtxParser;
  /// `text`, with its comments blanked. Every StringRef points into this.
  std::string code;
  std::map<unsigned, std::string> sourceFiles;
  llvm::StringMap<unsigned> functionIndices;
};

/// A PTX integer literal.
std::optional<uint64_t> parsePtxInteger(llvm::StringRef text);

/// Whether the name is that of printf or assert.
bool isSystemCall(llvm::StringRef name);

/// Writes the kernel, and all that it calls, as a finished sketch.
void sketchPtxKernel(const PtxModule &module, const PtxFunction &kernel,
                     Sketch &sketch);

} // namespace kopt

#endif // KOPT_LIB_PTX_PTX_H
