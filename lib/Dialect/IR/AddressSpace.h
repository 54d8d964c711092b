//===- AddressSpace.h - NVPTX's address spaces ----------------------------===//

#ifndef KOPT_LIB_DIALECT_IR_ADDRESSSPACE_H
#define KOPT_LIB_DIALECT_IR_ADDRESSSPACE_H

namespace kopt {

inline constexpr unsigned kSharedSpace = 3;

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_ADDRESSSPACE_H
