//===- Parameters.cpp - Sizes that the user of a file can set -------------===//

#include "kopt/Dialect/IR/Parameters.h"

#include "Support/Spelling.h"
#include "kopt/Dialect/IR/Kopt.h"

using namespace kopt;
using namespace llvm;

Error Parameters::set(StringRef assignment) {
  auto [name, text] = assignment.split('=');
  int32_t value = 0;
  if (name.trim().empty() || !to_integer(text.trim(), value, 10))
    return createStringError("expected NAME=VALUE with an integer of 32 bits, "
                             "as in stages=4, got '" +
                             assignment + "'");
  values[name.trim().str()] = value;
  return Error::success();
}

void Parameters::attachTo(mlir::DialectRegistry &registry) {
  struct Attach : mlir::DialectExtension<Attach, KoptDialect> {
    MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Attach)
    explicit Attach(Parameters *parameters) : parameters(parameters) {}
    void apply(mlir::MLIRContext *, KoptDialect *dialect) const override {
      dialect->parameters = parameters;
    }
    Parameters *parameters;
  };
  registry.addExtension(mlir::TypeID::get<Attach>(),
                        std::make_unique<Attach>(this));
}

int64_t Parameters::declare(StringRef name, int64_t fallback) {
  auto given = values.find(*declared.emplace(name).first);
  return given == values.end() ? fallback : given->second;
}

Error Parameters::checkAllAreDeclared() const {
  SmallVector<StringRef> names(declared.begin(), declared.end());
  for (const std::string &name : make_first_range(values))
    if (!declared.count(name))
      return createStringError(
          "the input has no parameter '" + name + "'; " +
          (names.empty()
               ? "declare it with #kopt.param<" + name +
                     " = DEFAULT>, in MLIR text"
               : "did you mean '" + nearestSpelling(name, names).str() + "'?"));
  return Error::success();
}
