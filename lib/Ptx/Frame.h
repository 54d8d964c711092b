//===- Frame.h - The registers of one activation of a PTX function --------===//

#ifndef KOPT_LIB_PTX_FRAME_H
#define KOPT_LIB_PTX_FRAME_H

#include "Model/ModelBuilder.h"
#include "Ptx/Ptx.h"
#include "Ptx/StaticData.h"
#include "Ptx/ThreadStack.h"

namespace kopt {

/// What the frames of a model with values share.
struct ThreadMemory {
  StaticData data;
  ThreadStack stack;
};

/// Reads and writes operands as variables of the model.
class PtxFrame {
public:
  /// A register of more than 64 bits gets a 64-bit variable, whose value
  /// represents its contents.
  llvm::AllocaInst *variableOf(const PtxOperand &operand);

  /// With 0 for `bits`, in the operand's own width.
  llvm::Value *read(const PtxOperand &operand, unsigned bits = 0);
  /// The carry flag of `add.cc` and similar instructions.
  llvm::Value *readCarry() { return b.read(carryVariable()); }
  void writeCarry(llvm::Value *value) { assign(carryVariable(), value); }

protected:
  PtxFrame(ModelBuilder &b, const PtxFunction &function)
      : b(b), function(function), registers(function.registers.size()) {}

  void write(const PtxOperand &operand, llvm::Value *value,
             bool isSigned = false);
  /// Gives each element of the operand the value that `make` returns.
  void writeEach(
      const PtxOperand &operand,
      llvm::function_ref<llvm::Value *(unsigned index, unsigned bits)> make,
      bool isSigned = false);
  /// Gives each register of the operand an unknown value.
  void forget(const PtxOperand &operand, Scope scope = Scope::Thread);

  /// Resolves an address to a kernel parameter and an offset, by following
  /// registers that are written only once.
  std::optional<PtxOperand> parameterBehind(const PtxOperand &address);
  llvm::Value *loadParameter(const PtxVariable &variable, uint64_t offset,
                             unsigned bits);
  void storeParameter(const PtxOperand &place, const PtxOperand &data,
                      unsigned bits);
  /// Passes an argument or a result. Either side is a variable or registers.
  static void pass(PtxFrame &from, const PtxOperand &source, PtxFrame &to,
                   const PtxOperand &destination);

  /// With values: makes room for the function's local variables, and frees it.
  void enterFrame(const Event &prototype);
  void leaveFrame();
  /// All the variables of this activation, for a recursive call to save.
  llvm::SmallVector<llvm::AllocaInst *> allVariables();
  /// An argument or a result, in words of 32 bits.
  llvm::SmallVector<llvm::Value *> readWords(const PtxOperand &operand);
  void writeWords(const PtxOperand &operand,
                  llvm::ArrayRef<llvm::Value *> words);

  ModelBuilder &b;
  const PtxFunction &function;
  /// Null unless the model has values.
  ThreadMemory *memory = nullptr;
  /// Whether the current instruction reads float literals as f64, and not f32.
  bool takesDoubles = false;
  /// The predicate of an instruction that only computes, and needs no branch.
  llvm::Value *guard = nullptr;
  /// A call's arguments and results are kept in words of 32 bits.
  llvm::DenseMap<const PtxVariable *, std::map<uint64_t, llvm::AllocaInst *>>
      parameterWords;

private:
  void assign(llvm::AllocaInst *variable, llvm::Value *value);
  llvm::AllocaInst *carryVariable() {
    return carry = carry ? carry : b.addVariable(1);
  }
  llvm::Value *addressOf(const PtxVariable &variable);
  /// With values: reads an operand that is not a register. Null if the operand
  /// is read in the same way as without values.
  llvm::Value *readConcrete(const PtxOperand &operand);
  /// Reads the operand in its own width, without adding its offset.
  llvm::Value *readBase(const PtxOperand &operand);
  llvm::AllocaInst *wordOf(const PtxVariable &variable, uint64_t offset);

  std::vector<llvm::AllocaInst *> registers;
  llvm::AllocaInst *carry = nullptr;
  /// Where the frame starts on the stack, and the top of the stack before that.
  llvm::AllocaInst *frameStart = nullptr, *topAtEntry = nullptr;
  llvm::MapVector<const PtxVariable *, uint64_t> localOffsets;
  uint64_t frameBytes = 0;
  /// For each register, what writes it. Null if several instructions do.
  llvm::DenseMap<unsigned, const PtxInstruction *> writers;
};

} // namespace kopt

#endif // KOPT_LIB_PTX_FRAME_H
