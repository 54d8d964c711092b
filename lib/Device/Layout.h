//===- Layout.h - The addresses of the shared variables -------------------===//
//
// Each variable has the address that ptxas gives it, modulo the largest
// alignment that matters. But there is a gap between any two, so that an access
// which runs off one does not land in the next.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_LAYOUT_H
#define KOPT_LIB_DEVICE_LAYOUT_H

#include "Device/Cluster.h"
#include "Model/KernelModel.h"

namespace kopt::exec {

struct SharedSizes {
  /// The chip's shared memory limit per block, or 0 if unknown.
  uint64_t limit = 0;
  std::optional<uint64_t> staticBytes = {}, dynamicBytes = {};
};

class Layout {
public:
  struct Variable {
    llvm::StringRef symbol;
    uint32_t start = 0, bytes = 0;
    /// Its start in a layout without gaps. Congruent to `start` modulo 16.
    uint32_t packedStart = 0;
    bool isDynamic = false;

    uint32_t end() const { return start + bytes; }
    bool holds(uint32_t address, uint64_t count) const {
      return address >= start && address + count <= end();
    }
  };

  Layout(const KernelModel &model, const SharedSizes &sizes);

  /// The bytes that ptxas gives the static variables, before any padding.
  static uint64_t staticBytesOf(const KernelModel &model);

  uint32_t startOf(unsigned name) const { return starts.lookup(name); }
  /// The variable that the address is in, or else the nearest. Null if the
  /// kernel has none.
  const Variable *variableNear(uint32_t address) const;

  const SharedSizes sizes;
  std::vector<Variable> variables;
  uint32_t packedBytes = 0;

private:
  /// Moves the variables apart.
  void addGaps(const KernelModel &model, llvm::ArrayRef<unsigned> names);

  llvm::DenseMap<unsigned, uint32_t> starts;
};

/// An address in shared memory, with the variable that contains it.
struct Target {
  Place place;
  const Layout::Variable *variable;

  /// The offset in its block's memory, in a layout without gaps.
  uint32_t packedOffset() const {
    return variable->packedStart + (place.address - variable->start);
  }
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_LAYOUT_H
