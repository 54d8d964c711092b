//===- Footprint.h - The global memory that one cluster has touched -------===//

#ifndef KOPT_LIB_LAUNCHES_FOOTPRINT_H
#define KOPT_LIB_LAUNCHES_FOOTPRINT_H

#include "Device/HostRange.h"

namespace kopt::exec {

class Footprint {
public:
  void add(HostRange &range, const uint8_t *start, uint64_t bytes, bool writes);
  /// Whether it has grown so large that it should be marked now.
  bool isFull() const;

  /// With what the ranges have marked.
  bool conflicts() const;
  /// Marks it in the ranges, and forgets it.
  void mark();

private:
  struct Span {
    HostRange *range;
    const uint8_t *start, *end;
    bool writes;
  };

  void compact();

  std::vector<Span> spans;
  size_t sizeAtNextCompaction = 1 << 12;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_FOOTPRINT_H
