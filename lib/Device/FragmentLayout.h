//===- FragmentLayout.h - Which lane holds which element of a matrix ------===//
//
// The PTX ISA gives the layouts of mma and wgmma. Those of wmma, which it calls
// opaque, were read from an H100, and follow the same rule.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_FRAGMENTLAYOUT_H
#define KOPT_LIB_DEVICE_FRAGMENTLAYOUT_H

#include "Model/Events.h"
#include "Model/Meaning.h"

namespace kopt::exec {

/// The lanes of a warp form 8 rows of 4.
inline constexpr unsigned kLaneRows = 8, kLaneColumns = 4;

/// For ldmatrix and stmatrix, locates one half of a lane's register. Returns
/// the lane that supplies its row's address, and its byte offset in that row.
inline std::pair<unsigned, unsigned> placeInMatrix(const event::Access &access,
                                                   unsigned matrix,
                                                   unsigned lane,
                                                   unsigned half) {
  unsigned row = lane / kLaneColumns, column = lane % kLaneColumns * 2 + half;
  if (access.transposes)
    std::swap(row, column);
  return {matrix * kLaneRows + row, column * sizeof(uint16_t)};
}

class FragmentLayout {
public:
  /// Positions are indices into the words of a `Matrix` with `matrixRows` rows.
  FragmentLayout(const Fragment &fragment, unsigned matrixRows);

  /// The position of an element is the sum of these two. A wmma on f16 has
  /// spare registers, which repeat the others.
  unsigned placeOfElement(unsigned index) const;
  std::array<unsigned, kWarpSize> placesOfLanes;

  /// How many elements one register holds, and how many one lane holds.
  unsigned perRegister, perLane;

private:
  unsigned rows, columns, rowStep = 1, columnStep;
  /// How many neighbours in a row one lane holds.
  unsigned run;
  /// Whether the row 8 further down comes before the next columns.
  bool pairsRows;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_FRAGMENTLAYOUT_H
