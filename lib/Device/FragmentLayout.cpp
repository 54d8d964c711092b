//===- FragmentLayout.cpp - Which lane holds which element of a matrix ----===//

#include "Device/FragmentLayout.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

FragmentLayout::FragmentLayout(const Fragment &fragment, unsigned matrixRows)
    : perRegister(std::max(32 / formatOf(fragment.type).bits, 1u)),
      perLane(fragment.rows * fragment.columns / kWarpSize),
      rows(fragment.rows), columns(fragment.columns), columnStep(matrixRows),
      run(fragment.role == Fragment::Accumulator ? 2 : perRegister) {
  // A product of 8 x 32 is done as one of 32 x 8, with A and B swapped.
  if (fragment.role == Fragment::Accumulator && rows == kLaneRows &&
      columns > kLaneRows) {
    std::swap(rows, columns);
    std::swap(rowStep, columnStep);
  }
  pairsRows = rows > (fragment.role == Fragment::B ? 2 * kLaneRows : kLaneRows);
  for (auto [lane, place] : enumerate(placesOfLanes))
    place =
        lane / kLaneColumns * rowStep + lane % kLaneColumns * run * columnStep;
}

unsigned FragmentLayout::placeOfElement(unsigned index) const {
  // This is asked for each register of each wgmma, so it avoids divisions.
  index = index < perLane ? index : index % perLane;
  unsigned column = index & (run - 1), rest = index >> countr_zero(run),
           row = 0;
  if (pairsRows) {
    row = rest % 2 * kLaneRows;
    rest /= 2;
  }
  for (column += rest * kLaneColumns * run; column >= columns;
       column -= columns)
    row += kLaneRows << pairsRows;
  return row * rowStep + column * columnStep;
}
