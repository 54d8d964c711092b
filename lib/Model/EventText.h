//===- EventText.h - An event as `--emit model` shows it ------------------===//

#ifndef KOPT_LIB_MODEL_EVENTTEXT_H
#define KOPT_LIB_MODEL_EVENTTEXT_H

#include "Model/Event.h"

namespace kopt {

/// For example `mbarrier.init barrier=@full+8 count=2`.
std::string formatEvent(const Event &event,
                        llvm::function_ref<std::string(Input)> formatInput);

} // namespace kopt

#endif // KOPT_LIB_MODEL_EVENTTEXT_H
