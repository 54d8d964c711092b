//===- IoError.h - Why a file cannot be read or written -------------------===//

#ifndef KOPT_LIB_SUPPORT_IOERROR_H
#define KOPT_LIB_SUPPORT_IOERROR_H

#include "kopt/Support/SourceLocation.h"

#include "llvm/Support/Error.h"

namespace kopt {

class IoError : public llvm::ErrorInfo<IoError> {
public:
  enum Kind { Unreadable, Malformed, Unwritable };
  static inline char ID;

  IoError(Kind kind, SourceLocation location, const llvm::Twine &message,
          const llvm::Twine &fix = "")
      : kind(kind), location(std::move(location)), text(message.str()),
        fix(fix.str()) {}
  void log(llvm::raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  Kind kind;
  SourceLocation location;
  std::string text, fix;
};

inline llvm::Error ioError(IoError::Kind kind, SourceLocation location,
                           const llvm::Twine &message,
                           const llvm::Twine &fix = "") {
  return llvm::make_error<IoError>(kind, std::move(location), message, fix);
}

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_IOERROR_H
