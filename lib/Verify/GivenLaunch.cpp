//===- GivenLaunch.cpp - What the user says of a launch -------------------===//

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

Expected<Assignment> Assignment::parse(StringRef text) {
  auto [place, number] = text.split('=');
  auto [which, offset] = place.split('+');
  Assignment assignment{which.trim(), std::nullopt, {}};
  number = number.trim();
  if (assignment.which.empty() || number.empty() ||
      (place.contains('+') &&
       offset.trim().getAsInteger(0, assignment.offset.emplace())))
    return createStringError(
        "expected WHICH=VALUE, as in 2=64 or params+8=64, got '" + text + "'");
  StringRef digits = number;
  bool isNegative = digits.consume_front("-");
  double real = 0;
  if (APInt integer; !digits.getAsInteger(
          digits.consume_front_insensitive("0x") ? 16 : 10, integer)) {
    integer = integer.zext(integer.getBitWidth() + 1);
    assignment.value = isNegative ? -integer : integer;
  } else if (!number.getAsDouble(real)) {
    assignment.value = real;
  } else {
    return createStringError("expected a number after the '=', got '" + text +
                             "'");
  }
  return assignment;
}

namespace {

/// One argument of the source, and the parameters that it became.
struct SourceArgument {
  std::string name;
  MutableArrayRef<SyncParameter> parameters;
  uint64_t bytes = 0;
  bool isFloat = false;
};

} // namespace

static exec::MapFacts factsOfMap(const KernelArgument &map) {
  uint64_t elements = 1;
  for (std::optional<int64_t> size : map.shape)
    elements *= size.value_or(1);
  return {map.box->bytes,
          unsigned(map.box->bytes / std::max<uint64_t>(elements, 1))};
}

/// A memref is two pointers and an offset, and then its sizes and its strides.
static std::string fieldOfMemref(const KernelArgument &memref, size_t index) {
  constexpr StringLiteral kFirst[] = {".allocated", "", ".offset"};
  if (index < std::size(kFirst))
    return kFirst[index].str();
  index -= std::size(kFirst);
  size_t rank = memref.shape.size();
  return (index < rank ? ".size" : ".stride") + utostr(index % rank);
}

static std::vector<SourceArgument>
argumentsOf(MutableArrayRef<SyncParameter> parameters,
            const KernelReport &report) {
  std::vector<SourceArgument> arguments;
  while (!parameters.empty()) {
    const KernelArgument *source =
        report.arguments && arguments.size() < report.arguments->size()
            ? &(*report.arguments)[arguments.size()]
            : nullptr;
    SourceArgument argument{
        parameters.front().name,
        parameters.take_front(source ? std::max(source->parameters, 1u) : 1)};
    argument.isFloat = source && source->kind == "scalar" &&
                       is_contained({"f32", "f64"}, source->type);
    if (source && source->box)
      argument.parameters.front().maps[0] = factsOfMap(*source);
    if (source && !source->name.empty())
      argument.name = source->name;
    // A generated name says no more than the position.
    bool isNamed = source ? !source->name.empty()
                          : !StringRef(argument.name)
                                 .rtrim("0123456789")
                                 .ends_with("_param_");
    std::string name =
        isNamed ? argument.name : "arg " + utostr(arguments.size());
    for (auto [index, parameter] : enumerate(argument.parameters)) {
      if (isNamed && argument.parameters.size() > 1 && source->kind == "memref")
        parameter.name = name + fieldOfMemref(*source, index);
      else
        parameter.name =
            argument.bytes ? name + "+" + utostr(argument.bytes) : name;
      argument.bytes += parameter.bytes;
    }
    parameters = parameters.drop_front(argument.parameters.size());
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

/// A name such as `a.size0` becomes that of its argument, with an offset.
static void resolveField(ArrayRef<SourceArgument> arguments,
                         Assignment &assignment) {
  for (const SourceArgument &argument : arguments) {
    uint64_t offset = 0;
    for (const SyncParameter &parameter : argument.parameters) {
      if (argument.parameters.size() > 1 &&
          parameter.name == assignment.which && !assignment.offset)
        assignment = {argument.name, offset, assignment.value};
      offset += parameter.bytes;
    }
  }
}

static std::string describeMissing(ArrayRef<SourceArgument> arguments,
                                   StringRef which) {
  SmallVector<StringRef> names;
  for (const SourceArgument &argument : arguments)
    for (const SyncParameter &parameter : argument.parameters)
      if (!StringRef(parameter.name).starts_with("arg "))
        names.push_back(parameter.name);
  std::string problem = formatv("has {0}, and none is '{1}'",
                                counted(arguments.size(), "argument"), which);
  return names.empty() || isDigit(which.front())
             ? problem
             : problem + "; did you mean '" +
                   nearestSpelling(which, names).str() + "'?";
}

/// Returns what is wrong with it, or nothing.
static std::string assign(ArrayRef<SourceArgument> arguments,
                          Assignment assignment, bool isCopyBytes) {
  resolveField(arguments, assignment);
  const SourceArgument *argument =
      find_if(arguments, [&](const SourceArgument &next) {
        return next.name == assignment.which;
      });
  if (size_t position = 0; to_integer(assignment.which, position, 10))
    argument = arguments.begin() + std::min(position, arguments.size());
  if (argument == arguments.end())
    return describeMissing(arguments, assignment.which);
  uint64_t offset = assignment.offset.value_or(0);
  if (offset >= argument->bytes)
    return formatv("has only {0} bytes in that argument", argument->bytes);
  SyncParameter *parameter = argument->parameters.begin();
  for (; offset >= parameter->bytes; ++parameter)
    offset -= parameter->bytes;
  const auto *integer = std::get_if<APInt>(&assignment.value);
  if (integer && (integer->isNegative() ? integer->getSignificantBits()
                                        : integer->getActiveBits()) >
                     8 * (parameter->bytes - offset))
    return formatv("has only {0} bytes there for the value",
                   parameter->bytes - offset);
  if (!integer && !assignment.offset && parameter->bytes != sizeof(float) &&
      parameter->bytes != sizeof(double))
    return "takes no float there";
  if (integer && argument->isFloat)
    assignment.value = integer->signedRoundToDouble();
  if (isCopyBytes)
    parameter->maps[offset].boxBytes = integer->getLimitedValue();
  else if (assignment.offset && argument->parameters.size() == 1)
    parameter->fields[offset] = assignment.value;
  else if (offset)
    return "has no field that starts there";
  else
    parameter->whole = assignment.value;
  return "";
}

Expected<std::vector<SyncParameter>>
kopt::readArguments(const PtxFunction &kernel, const KernelReport &report,
                    const GivenLaunch &launch) {
  std::vector<SyncParameter> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const PtxOperand &parameter : kernel.parameters)
    parameters.push_back({parameter.text.str(),
                          parameter.variable ? parameter.variable->bytes : 0});
  std::vector<SourceArgument> arguments = argumentsOf(parameters, report);
  for (auto [option, texts] :
       {std::pair(StringRef("--arg"), ArrayRef(launch.arguments)),
        {"--copy-bytes", launch.copyBytes}}) {
    for (const std::string &text : texts) {
      Expected<Assignment> assignment = Assignment::parse(text);
      if (!assignment)
        return makeError(Rule::InvalidUsage, {},
                         option + ": " + toString(assignment.takeError()));
      bool isCopyBytes = option != "--arg";
      if (isCopyBytes && !std::holds_alternative<APInt>(assignment->value))
        return makeError(Rule::InvalidUsage, {},
                         option + ": expected a whole number, got '" + text +
                             "'");
      if (std::string problem = assign(arguments, *assignment, isCopyBytes);
          !problem.empty())
        return makeError(Rule::InvalidUsage, report.location,
                         formatv("{0} {1}: '{2}' {3}", option, text,
                                 readableName(kernel.name), problem),
                         "positions count from 0; with several kernels, put "
                         "the kernel's name first, as in gemm:2=64");
    }
  }
  return parameters;
}
