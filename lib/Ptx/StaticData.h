//===- StaticData.h - Where a module's variables lie, and what they hold --===//

#ifndef KOPT_LIB_PTX_STATICDATA_H
#define KOPT_LIB_PTX_STATICDATA_H

#include "Model/KernelModel.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// For a model with values.
class StaticData {
public:
  /// Adds the module's arrays to the model's.
  StaticData(const PtxModule &module, KernelModel &model);

  /// In the variable's own state space. Null for one that another module has,
  /// or whose initializer kopt cannot read.
  std::optional<uint64_t> addressOf(const PtxVariable &variable) const;
  /// Null unless the module defines a function of that name.
  std::optional<uint64_t> addressOfFunction(llvm::StringRef name) const;
  /// Those whose address an operand or an initializer takes.
  llvm::ArrayRef<const PtxFunction *> indirectCallees() const {
    return callees.getArrayRef();
  }

  /// The driver gives it to a cooperative launch, for the barrier of the grid.
  static constexpr uint64_t kGridWorkspace = addressOfArray(1);

private:
  class Initializer;

  const PtxModule &module;
  llvm::DenseMap<const PtxVariable *, uint64_t> addresses;
  llvm::StringMap<const PtxVariable *> byName;
  llvm::SetVector<const PtxFunction *> callees;
};

} // namespace kopt

#endif // KOPT_LIB_PTX_STATICDATA_H
