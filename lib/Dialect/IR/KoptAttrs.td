//===- KoptAttrs.td - Facts that passes record -------------*- tablegen -*-===//
//
// Users read these in printed IR, and never need to build them. So they are not
// in the public headers.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_ATTRS_TD
#define KOPT_ATTRS_TD

include "kopt/Dialect/IR/KoptDialect.td"

class Kopt_Attr<string name, string keyword> : AttrDef<Kopt_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kopt_BufferAttr : Kopt_Attr<"Buffer", "buffer"> {
  let summary = "One buffer's offset and size, and the range of ops that spans its uses";
  let parameters = (ins StringRefParameter<>:$name, "uint64_t":$offset, "uint64_t":$size,
                        "uint64_t":$alignment, StringRefParameter<>:$at,
                        "unsigned":$from, "unsigned":$until);
  let genVerifyDecl = 1;
}

def Kopt_SmemPlanAttr : Kopt_Attr<"SmemPlan", "smem_plan"> {
  let summary = "A kernel's dynamic shared memory";
  let description = [{
    `runtime` says that a launch may pass more than `bytes`, and `launch_bytes` is the most that
    any launch in this module passes.
  }];
  let parameters = (ins "::mlir::IntegerAttr":$bytes, "uint64_t":$alignment,
                        StringRefParameter<>:$layout,
                        OptionalParameter<"::mlir::BoolAttr">:$optimal,
                        DefaultValuedParameter<"bool", "false">:$runtime,
                        DefaultValuedParameter<"uint64_t", "0">:$launch_bytes,
                        OptionalArrayRefParameter<"BufferAttr">:$buffers);
  let assemblyFormat = [{
    `<` struct($bytes, $alignment, $layout, $optimal, $runtime, $launch_bytes)
    (`buffers` ` ` `[` $buffers^ `]`)? `>`
  }];
  let genVerifyDecl = 1;
}

def Kopt_TmemPlanAttr : Kopt_Attr<"TmemPlan", "tmem_plan"> {
  let summary = "A kernel's buffers in tensor memory, in columns";
  let parameters = (ins ArrayRefParameter<"BufferAttr">:$buffers);
  let assemblyFormat = "`<` `[` $buffers `]` `>`";
}

def Kopt_RolesAttr : Kopt_Attr<"Roles", "roles"> {
  let summary = "The roles of a kernel with `auto` register counts; `auto` is recorded as 0";
  let parameters = (ins ArrayRefParameter<"int32_t">:$warpgroups,
                        ArrayRefParameter<"int32_t">:$registers);
  let assemblyFormat = "`<` `warpgroups` ` ` `[` $warpgroups `]` `registers` ` ` `[` $registers `]` `>`";
  let genVerifyDecl = 1;
}

def Kopt_RoleNamesAttr : Kopt_Attr<"RoleNames", "role_names"> {
  let summary = "The role names that findings use for a kernel's warps, in warp order";
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$names,
                        ArrayRefParameter<"unsigned">:$warps);
  let assemblyFormat = "`<` `[` $names `]` `warps` ` ` `[` $warps `]` `>`";
}

def Kopt_SignatureAttr : Kopt_Attr<"Signature", "signature"> {
  let summary = "A kernel's arguments before lowering; `none` is one passed by value";
  let parameters = (ins "::mlir::FunctionType":$arguments,
                        DefaultValuedParameter<"bool", "false">:$bare_pointers,
                        OptionalParameter<"::mlir::ArrayAttr">:$names,
                        OptionalParameter<"::mlir::DenseI32ArrayAttr">:$constants);
}

def Kopt_FindingAttr : Kopt_Attr<"Finding", "finding"> {
  let summary = "The fields of a finding, which a diagnostic's text joins into one string";
  let parameters = (ins StringRefParameter<>:$id, StringRefParameter<>:$kernel,
                        StringRefParameter<>:$ptxas_code, StringRefParameter<>:$message,
                        StringRefParameter<>:$fix, StringRefParameter<>:$cause);
}

#endif // KOPT_ATTRS_TD
