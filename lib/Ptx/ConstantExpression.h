//===- ConstantExpression.h - PTX's integer constant expressions ----------===//

#ifndef KOPT_LIB_PTX_CONSTANTEXPRESSION_H
#define KOPT_LIB_PTX_CONSTANTEXPRESSION_H

#include "Ptx/Lexer.h"

#include <optional>

namespace kopt {

/// Reads an expression and evaluates it as ptxas does, in 64 bits. Null if it
/// is not an integer constant; the lexer is then somewhere inside it.
std::optional<uint64_t> readConstantExpression(PtxLexer &lexer);

} // namespace kopt

#endif // KOPT_LIB_PTX_CONSTANTEXPRESSION_H
