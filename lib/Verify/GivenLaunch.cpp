//===- GivenLaunch.cpp - What the user says of a launch -------------------===//

#include "Verify/GivenLaunch.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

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
      argument.parameters.front().copyBytes[0] = source->box->bytes;
    // A generated name says no more than the position.
    std::string name = source || StringRef(argument.name)
                                     .rtrim("0123456789")
                                     .ends_with("_param_")
                           ? "arg " + utostr(arguments.size())
                           : argument.name;
    for (SyncParameter &parameter : argument.parameters) {
      parameter.name =
          argument.bytes ? name + "+" + utostr(argument.bytes) : name;
      argument.bytes += parameter.bytes;
    }
    parameters = parameters.drop_front(argument.parameters.size());
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

/// Returns what is wrong with it, or nothing.
static std::string assign(ArrayRef<SourceArgument> arguments,
                          Assignment assignment, bool isCopyBytes) {
  const SourceArgument *argument =
      find_if(arguments, [&](const SourceArgument &next) {
        return next.name == assignment.which;
      });
  if (size_t position = 0; to_integer(assignment.which, position, 10))
    argument = arguments.begin() + std::min(position, arguments.size());
  if (argument == arguments.end())
    return formatv("has {0} argument{1}, and none is '{2}'", arguments.size(),
                   arguments.size() == 1 ? "" : "s", assignment.which);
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
    parameter->copyBytes[offset] = integer->getLimitedValue();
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
  for (auto [option, texts] : {std::pair(StringRef("--arg"), launch.arguments),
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
                         "positions count from 0; with several kernels, pick "
                         "one with --kernel");
    }
  }
  return parameters;
}
