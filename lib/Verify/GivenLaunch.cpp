//===- GivenLaunch.cpp - The launch that the options describe -------------===//

#include "Verify/GivenLaunch.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Support/Spelling.h"
#include "Verify/Budgets.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;
using exec::SyncParameter;

bool kopt::namesKernel(StringRef name, StringRef symbol) {
  if (!all_of(name, [](char c) {
        return isAlnum(c) || c == '_' || c == '$' || c == ':';
      }))
    return matchesKernel(name, symbol);
  // A demangled name has its result and scopes before it, and its types after.
  std::string readable = readableName(symbol);
  StringRef own = StringRef(readable).take_front(readable.find_first_of("<("));
  return name == symbol ||
         (own.consume_back(name) &&
          (own.empty() || own.ends_with(" ") || own.ends_with("::")));
}

GivenLaunch kopt::launchForKernel(StringRef symbol, GivenLaunch launch,
                                  ArrayRef<KernelLaunch> own) {
  for (const auto &[name, more] : own) {
    if (!namesKernel(name, symbol))
      continue;
    for (auto extent :
         {&GivenLaunch::grid, &GivenLaunch::block, &GivenLaunch::cluster})
      if (more.*extent)
        launch.*extent = more.*extent;
    if (more.dynamicSmemBytes)
      launch.dynamicSmemBytes = more.dynamicSmemBytes;
    append_range(launch.arguments, more.arguments);
    append_range(launch.copyBytes, more.copyBytes);
    append_range(launch.views, more.views);
    append_range(launch.maps, more.maps);
    append_range(launch.previousWrites, more.previousWrites);
    append_range(launch.labels, more.labels);
  }
  return launch;
}

void kopt::requireNamedKernels(Report &report,
                               ArrayRef<KernelLaunch> launches) {
  std::set<StringRef> seen;
  auto names = map_to_vector(report.kernels, [](const KernelReport &kernel) {
    return StringRef(kernel.name);
  });
  for (const KernelLaunch &launch : launches)
    if (seen.insert(launch.kernel).second && !names.empty() &&
        none_of(names, [&](StringRef symbol) {
          return namesKernel(launch.kernel, symbol);
        }))
      report.diagnostics.push_back(
          makeFinding(Rule::InvalidUsage, {},
                      "an option is given for '" + launch.kernel +
                          "', but no kernel has that name; did you mean '" +
                          nearestSpelling(launch.kernel, names) + "'?"));
}

Expected<ArgumentPlace> ArgumentPlace::parse(StringRef text) {
  auto [which, offset] = text.split('+');
  ArgumentPlace place{which.trim(), std::nullopt};
  if (place.which.empty() ||
      (text.contains('+') &&
       offset.trim().getAsInteger(0, place.offset.emplace())))
    return createStringError(
        "expected a position or a name, as in 2 or params+8, got '" + text +
        "'");
  return place;
}

static std::optional<SyncParameter::Number> parseNumber(StringRef text) {
  StringRef digits = text == "null" ? "0" : text;
  bool isNegative = digits.consume_front("-");
  if (APInt integer; !digits.getAsInteger(
          digits.consume_front_insensitive("0x") ? 16 : 10, integer)) {
    integer = integer.zext(integer.getBitWidth() + 1);
    return isNegative ? -integer : integer;
  }
  double real = 0;
  return text.getAsDouble(real) ? std::nullopt
                                : std::optional<SyncParameter::Number>(real);
}

Expected<Assignment> Assignment::parse(StringRef text) {
  StringRef which = text.split('=').first,
            value = text.split('=').second.trim();
  std::optional<ArgumentPlace> place =
      expectedToOptional(ArgumentPlace::parse(which));
  if (!place || value.empty())
    return createStringError(
        "expected WHICH=VALUE, as in 2=64 or params+8=64, got '" + text + "'");
  auto assign = [&](auto parsed) -> Expected<Assignment> {
    if (!parsed)
      return createStringError(which + ": " + toString(parsed.takeError()));
    return Assignment{*place, std::move(*parsed)};
  };
  if (value.consume_front("same:"))
    return assign(ArgumentPlace::parse(value));
  if (exec::GivenArray::looksLikeArray(value))
    return assign(exec::GivenArray::parse(value));
  if (std::optional<SyncParameter::Number> number = parseNumber(value))
    return Assignment{*place, *number};
  return createStringError("expected a number after the '=', or an array such "
                           "as f32[8,4]:zeros or @x.npy, got '" +
                           text + "'");
}
