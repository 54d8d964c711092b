//===- BufferSwizzles.cpp - The swizzle of each view ----------------------===//

#include "Dialect/Analysis/BufferSwizzles.h"

#include "Dialect/Analysis/BufferUses.h"

using namespace kopt;
using namespace mlir;

std::optional<Swizzle> kopt::tensorMapSwizzleOf(Operation *op) {
  if (!isa<nvgpu::TmaAsyncLoadOp, nvgpu::TmaAsyncStoreOp,
           nvgpu::WarpgroupGenerateDescriptorOp>(op))
    return std::nullopt;
  return Swizzle{int32_t(tensorMapOf(op).getSwizzle()), 4, 3};
}

std::optional<Swizzle> kopt::statedSwizzleOf(Operation *accessor) {
  auto bits = accessor->getAttrOfType<DenseI32ArrayAttr>("swizzle_bits");
  return bits ? llvm::expectedToOptional(Swizzle::ofBits(bits)) : std::nullopt;
}

BufferSwizzles::BufferSwizzles(const Kernel &kernel,
                               const BufferOrigins &origins)
    : origins(origins) {
  kernel.body().walk([&](Operation *op) {
    if (std::optional<Swizzle> swizzle = tensorMapSwizzleOf(op))
      for (const Origin &origin : origins.of(op->getOperand(0)))
        mapped.emplace_back(origin, *swizzle);
  });
}

Swizzle BufferSwizzles::declared(const Origin &origin) const {
  SmemAllocOp alloc = origins.allocOf(origin);
  return origin.tile.memberSwizzle || !alloc ? origin.tile.memberSwizzle
                                             : alloc.getPattern();
}

SmallVector<Swizzle, 1> BufferSwizzles::of(const Origin &origin) const {
  if (Swizzle own = declared(origin))
    return {own};
  SmallVector<Swizzle, 1> taken;
  for (const auto &[other, swizzle] : mapped)
    if (other.overlaps(origin) && other.tile == origin.tile &&
        !llvm::is_contained(taken, swizzle))
      taken.push_back(swizzle);
  taken.resize(std::max<size_t>(taken.size(), 1));
  return taken;
}

Swizzle BufferSwizzles::of(Value view) const {
  if (ArrayRef<Origin> found = origins.of(view); !found.empty())
    return of(found.front()).front();
  // A member's swizzle is in its struct's type, wherever that comes from.
  while (Operation *op = view.getDefiningOp()) {
    auto field = dyn_cast<SmemFieldOp>(op);
    if (field && field.getPlacedMember().swizzle)
      return field.getPlacedMember().swizzle;
    if (!field && !isa<ViewLikeOpInterface>(op))
      break;
    view = op->getOperand(0);
  }
  return {};
}
