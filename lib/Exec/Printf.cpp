//===- Printf.cpp - The formats of CUDA's printf --------------------------===//

#include "Exec/Printf.h"

#include "llvm/Support/ScopedPrinter.h"

using namespace kopt;
using namespace llvm;

/// A width or a precision. The limit keeps a kernel from asking for gigabytes.
static std::optional<int> takeNumber(StringRef &format,
                                     function_ref<uint64_t(unsigned)> next) {
  constexpr int kMost = 4096;
  if (format.consume_front("*"))
    return std::clamp(int(next(sizeof(int))), -kMost, kMost);
  StringRef digits = format.take_while(isDigit);
  format = format.drop_front(digits.size());
  int number = 0;
  if (digits.empty())
    return std::nullopt;
  return to_integer(digits, number, 10) ? std::min(number, kMost) : kMost;
}

std::string exec::formatAsPrintf(StringRef format,
                                 function_ref<uint64_t(unsigned)> next,
                                 function_ref<std::string(uint64_t)> stringAt) {
  std::string text;
  for (size_t plain = 0; (plain = format.find('%')) != StringRef::npos;) {
    text += format.take_front(plain);
    StringRef start = format.drop_front(plain);
    format = start.drop_front().ltrim("#0- +");
    // The host's printf gets only a validated format, with `*` for both
    // numbers.
    std::string spec = start.drop_back(format.size()).str() + "*.*";
    int width = takeNumber(format, next).value_or(0);
    int precision =
        format.consume_front(".") ? takeNumber(format, next).value_or(0) : -1;
    StringRef size = format.take_while(
        [](char c) { return StringRef("hlzjt").contains(c); });
    StringRef kind = format.substr(size.size(), 1);
    format = format.substr(size.size() + 1);
    auto add = [&](const Twine &conversion, auto value) {
      text += to_string(llvm::format((spec + conversion).str().c_str(), width,
                                     precision, value));
    };
    auto isOneOf = [&](StringRef kinds) {
      return !kind.empty() && kinds.contains(kind);
    };
    unsigned bits = size == "hh"   ? 8
                    : size == "h"  ? 16
                    : size.empty() ? 32
                                   : 64;
    if (isOneOf("diouxX")) {
      uint64_t word =
          next(std::max(bits, 32u) / 8) & maskTrailingOnes<uint64_t>(bits);
      add("ll" + kind, static_cast<long long>(
                           isOneOf("di") ? SignExtend64(word, bits) : word));
    } else if (isOneOf("aAeEfFgG")) {
      add(kind, bit_cast<double>(next(sizeof(double))));
    } else if (kind == "c") {
      add(kind, int(next(sizeof(int))));
    } else if (kind == "s") {
      add(kind, stringAt(next(sizeof(uint64_t))).c_str());
    } else if (kind == "p") {
      uint64_t address = next(sizeof(uint64_t));
      add("s",
          (address ? "0x" + utohexstr(address, /*LowerCase=*/true) : "(nil)")
              .c_str());
    } else {
      text += kind == "%" ? kind : start.drop_back(format.size());
    }
  }
  return text + format.str();
}
