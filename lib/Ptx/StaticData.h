//===- StaticData.h - The addresses and contents of module variables ------===//

#ifndef KOPT_LIB_PTX_STATICDATA_H
#define KOPT_LIB_PTX_STATICDATA_H

#include "Model/KernelModel.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// Lays out the variables in global and constant memory, for a model with
/// values.
class StaticData {
public:
  /// Adds the module's arrays to the model's.
  StaticData(const PtxModule &module, KernelModel &model);

  /// The address in the variable's own state space. Null if another module
  /// defines the variable, or if kopt cannot read its initializer.
  std::optional<uint64_t> addressOf(const PtxVariable &variable) const;
  /// Null unless the module defines a function of that name.
  std::optional<uint64_t> addressOfFunction(llvm::StringRef name) const;
  /// The functions whose address an operand or an initializer takes.
  llvm::ArrayRef<const PtxFunction *> indirectCallees() const {
    return callees.getArrayRef();
  }

  /// The workspace that the driver gives a cooperative launch for its grid
  /// barrier.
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
