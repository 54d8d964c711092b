//===- StaticData.cpp - The addresses and contents of module variables ----===//

#include "Ptx/StaticData.h"

#include "Ptx/ConstantExpression.h"
#include "Ptx/FloatMeanings.h"
#include "Report/Names.h"

using namespace kopt;
using namespace llvm;

/// Reads one initializer into bytes.
class StaticData::Initializer {
public:
  Initializer(StaticData &data, const PtxVariable &variable, NumberType type)
      : data(data), lexer(variable.initializer), type(type) {}

  /// False if it cannot be read.
  bool read(ArrayRef<uint64_t> shape, uint64_t index) {
    if (shape.empty())
      return readElement(index);
    if (!lexer.accept("{"))
      return false;
    uint64_t count = 0;
    do
      if (!lexer.at("}") &&
          !read(shape.drop_front(), index * shape.front() + count++))
        return false;
    while (lexer.accept(","));
    return lexer.accept("}") && (count <= shape.front() || !shape.front());
  }

  std::string bytes;

private:
  bool readElement(uint64_t index) {
    constexpr uint64_t kMostBytes = uint64_t(1) << 30;
    std::optional<uint64_t> value =
        formatOf(type).isFloat() ? readFloat() : readInteger();
    size_t size = formatOf(type).bytes();
    if (!value || index >= kMostBytes / sizeof(uint64_t))
      return false;
    bytes.resize(index * size);
    bytes.append(reinterpret_cast<const char *>(&*value), size);
    return true;
  }

  std::optional<uint64_t> readFloat() {
    std::string text;
    while (!lexer.atEnd() && !lexer.at(",") && !lexer.at("}"))
      text += lexer.advance();
    return type < NumberType::F32
               ? std::nullopt
               : bitsOfFloatLiteral(text, type == NumberType::F64);
  }

  std::optional<uint64_t> readInteger() {
    if (lexer.at(PtxToken::Name))
      return readAddress();
    PtxLexer start = lexer;
    std::optional<uint64_t> number = readConstantExpression(lexer);
    if (!number) {
      lexer = start;
      return bitsOfFloatLiteral(lexer.advance(), formatOf(type).bits == 64);
    }
    // As in `0xFF00(name)`, a mask takes one byte of an address.
    if (!*number || !lexer.accept("("))
      return number;
    std::optional<uint64_t> address = lexer.at(PtxToken::Name)
                                          ? readAddress()
                                          : readConstantExpression(lexer);
    if (!address || !lexer.accept(")"))
      return std::nullopt;
    return (*address & *number) >> countr_zero(*number);
  }

  std::optional<uint64_t> readAddress() {
    bool isGeneric = lexer.accept("generic") && lexer.accept("(");
    StringRef name = lexer.advance();
    const PtxVariable *variable = data.byName.lookup(name);
    std::optional<uint64_t> address =
        variable ? data.addressOf(*variable) : data.addressOfFunction(name);
    if (!address || (isGeneric && !lexer.accept(")")))
      return std::nullopt;
    if (!variable)
      data.callees.insert(data.module.findFunction(name));
    else if (isGeneric && variable->space == PtxVariable::Constant)
      *address += kConstantBank;
    std::optional<uint64_t> offset =
        lexer.at("+") || lexer.at("-") ? readConstantExpression(lexer) : 0;
    return offset ? std::optional(*address + *offset) : std::nullopt;
  }

  StaticData &data;
  PtxLexer lexer;
  NumberType type;
};

StaticData::StaticData(const PtxModule &module, KernelModel &model)
    : module(module) {
  constexpr uint64_t kWorkspaceBytes = 32, kConstantBytes = 64 << 10;
  std::vector<StaticArray> &arrays = model.arrays;
  arrays = {{"constant memory"},
            {"the workspace of the grid", kWorkspaceBytes}};
  // An initializer can name only the variables before it, and its own.
  for (const PtxVariable &variable : module.allVariables()) {
    bool isConstant = variable.space == PtxVariable::Constant;
    std::optional<PackedType> type = PackedType::parse(variable.type);
    if ((!isConstant && variable.space != PtxVariable::Global) ||
        variable.isExtern || !type)
      continue;
    uint64_t offset = alignTo(arrays.front().bytes, variable.alignment);
    byName[variable.name] = &variable;
    addresses[&variable] = isConstant ? offset : addressOfArray(arrays.size());
    Initializer initializer(*this, variable, type->type);
    bool isRead =
        variable.initializer.empty() || initializer.read(variable.shape, 0);
    uint64_t bytes =
        std::max<uint64_t>(variable.bytes, initializer.bytes.size());
    if (!isRead || bytes > (isConstant ? kConstantBytes : kMostArrayBytes)) {
      addresses.erase(&variable);
    } else if (isConstant) {
      arrays.front().contents.resize(offset);
      arrays.front().contents += initializer.bytes;
      arrays.front().bytes = offset + bytes;
      arrays.front().isSetByHost |= variable.initializer.empty();
    } else {
      arrays.push_back({"'" + readableName(variable.name) + "'", bytes,
                        std::move(initializer.bytes)});
    }
  }
  for (const PtxFunction &function : module.functions)
    for (const PtxInstruction &instruction : function.body)
      if (instruction.is("mov") && instruction.operands.size() == 2)
        if (const PtxFunction *callee =
                module.findFunction(instruction.operands[1].text))
          callees.insert(callee);
}

std::optional<uint64_t>
StaticData::addressOf(const PtxVariable &variable) const {
  auto found = addresses.find(&variable);
  return found == addresses.end() ? std::nullopt : std::optional(found->second);
}

std::optional<uint64_t> StaticData::addressOfFunction(StringRef name) const {
  // As on the GPU, function addresses are small and aligned.
  constexpr uint64_t kAlignment = 256;
  const PtxFunction *function = module.findFunction(name);
  return function ? std::optional((function - module.functions.data() + 1) *
                                  kAlignment)
                  : std::nullopt;
}
