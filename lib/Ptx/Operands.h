//===- Operands.h - The names in scope, and the operands that use them ----===//

#ifndef KOPT_LIB_PTX_OPERANDS_H
#define KOPT_LIB_PTX_OPERANDS_H

#include "Ptx/Lexer.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// A name is visible from its declaration to the end of its braces.
class PtxScopes {
public:
  struct Declaration {
    /// Null for a register.
    const PtxVariable *variable = nullptr;
    unsigned bits = 0, elements = 1;
  };

  PtxScopes() { open(); }
  void open() { scopes.emplace_back(); }
  void close() { scopes.pop_back(); }
  size_t depth() const { return scopes.size(); }

  /// With a `count`, as in `%r<8>`, declares the name with each suffix below
  /// the count.
  void declare(llvm::StringRef name, Declaration declaration,
               std::optional<uint64_t> count = {});
  /// A register is added to `registers` when it is first mentioned.
  PtxOperand resolve(llvm::StringRef name, std::vector<PtxRegister> &registers);

private:
  struct Entry {
    Declaration declaration;
    uint64_t count = 1;
    /// For each suffix in use, the index of its first register.
    llvm::DenseMap<uint64_t, unsigned> registers;
  };
  struct Scope {
    llvm::StringMap<Entry> singles, numbered;
  };
  std::vector<Scope> scopes;
};

/// Reads operands up to the instruction's semicolon, and does not consume it.
std::vector<PtxOperand> readOperands(PtxLexer &lexer, PtxScopes &scopes,
                                     PtxFunction &function, bool isCall);

} // namespace kopt

#endif // KOPT_LIB_PTX_OPERANDS_H
