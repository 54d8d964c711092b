//===- Names.h - What messages call warps, bytes and barriers -------------===//

#ifndef KOPT_LIB_CHECKS_NAMES_H
#define KOPT_LIB_CHECKS_NAMES_H

#include "Device/GlobalMemory.h"
#include "Device/Layout.h"
#include "Device/TensorMemory.h"

namespace kopt::exec {

/// What the source says of a kernel, beyond its model.
struct SourceNames {
  SourceLocation kernel;
  llvm::ArrayRef<SmemBuffer> buffers = {}, tmemBuffers = {};
  llvm::ArrayRef<Role> roles = {};
  /// The locations of an event's `origin`, from the innermost frame outwards.
  std::function<std::vector<SourceLocation>(size_t origin)> framesAt = {};

  /// The event's location in the kernel's own function, followed by each frame
  /// that was inlined there.
  std::vector<SourceLocation> framesOf(const Event &event,
                                       const KernelModel &model) const;
};

class Names {
public:
  /// A buffer of the source, or else a variable of the PTX.
  struct Array {
    std::string name;
    int64_t offset;
    /// 0 for dynamic shared memory that has no names.
    uint64_t bytes;
  };

  Names(const SourceNames &source, const KernelModel &model,
        const Layout &layout, const ClusterShape &shape)
      : source(source), model(model), layout(layout), shape(shape) {}

  SourceLocation locationOf(const Event &event) const {
    return source.framesOf(event, model).front();
  }
  /// For example `warps 4-11 ('consumer') of block 1`.
  std::string ofWarps(llvm::ArrayRef<unsigned> warps) const;
  /// For example `lanes 0-7`.
  static std::string ofLanes(Lanes lanes);
  /// ` in block 1`, or nothing without a cluster.
  std::string inBlock(unsigned block) const;
  static std::string ofVariable(const Layout::Variable &variable);
  Array arrayAt(uint32_t address) const;
  /// For example `bytes 16 to 31 of 'tile' in block 1`.
  std::string ofBytes(Place place, uint64_t count) const;
  /// For example `mbarrier 'full'[2]`, in any block.
  std::string ofMBarrier(uint32_t address) const;
  std::string ofMBarrier(Place place) const {
    return ofMBarrier(place.address) + inBlock(place.block);
  }
  std::string ofNamedBarrier(unsigned block, unsigned id) const;
  /// For example `columns 0 to 63 of 'accumulator' in block 1`.
  std::string ofCells(const TmemCells &cells) const;
  /// For example `elements 4 to 7 of 'x'`.
  static std::string ofElements(const GlobalArray &array, uint64_t address,
                                uint64_t bytes);
  /// For example `byte 4`, or `bytes 4 to 7`.
  static std::string ofRange(llvm::StringRef unit, int64_t first, int64_t last);

private:
  const SourceNames &source;
  const KernelModel &model;
  const Layout &layout;
  const ClusterShape &shape;
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_NAMES_H
