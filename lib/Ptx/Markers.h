//===- Markers.h - Carrying preconditions and prints through PTX ----------===//
//
// A marker is a move into a register with a reserved name, which nothing reads.
// kopt's checks see the marker in the final PTX, and ptxas deletes it.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PTX_MARKERS_H
#define KOPT_LIB_PTX_MARKERS_H

#include "Numerics/NumberType.h"
#include "Ptx/Ptx.h"
#include "kopt/Report/Report.h"

namespace kopt {

/// `mov.pred kopt_require, condition;` is a precondition. A comment on its line
/// has the text.
inline constexpr llvm::StringLiteral kRequireRegister = "kopt_require";

/// `mov.b64 kopt_same_in_blocks, {value, mask};` says that the blocks of the
/// mask all have this value.
inline constexpr llvm::StringLiteral kSameInBlocksRegister =
    "kopt_same_in_blocks";

/// `mov.b64 kopt_print, value;` is a piece of a `kopt.print`. The comment on
/// its line has the value's type, or `none`, and the quoted text before the
/// value.
inline constexpr llvm::StringLiteral kPrintRegister = "kopt_print";

/// These return each marker as LLVM inline assembly, with the operands in the
/// order above.
std::string formatRequirement(llvm::StringRef message);
std::string formatSameInBlocks();
std::string formatPrint(llvm::StringRef text, std::optional<NumberType> type);

/// The text and the type of a `kopt_print` marker.
std::pair<std::string, std::optional<NumberType>>
printedBy(const PtxModule &ptx, const PtxInstruction &marker);

/// The text of a `kopt_require` marker.
std::string messageOf(const PtxModule &ptx, const PtxInstruction &marker);

/// The preconditions in the kernel and its callees, without duplicates.
std::vector<Requirement> findRequirements(const PtxModule &ptx,
                                          const PtxFunction &kernel);

} // namespace kopt

#endif // KOPT_LIB_PTX_MARKERS_H
