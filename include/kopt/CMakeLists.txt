set(generated)
function(kopt_tablegen source output)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${output})
  get_filename_component(folder ${output} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${output}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            -I ${PROJECT_SOURCE_DIR}/include -I ${MLIR_INCLUDE_DIRS} --write-if-changed
            -o ${output} -d ${output}.d
    DEPENDS ${source}
    DEPFILE ${output}.d)
  set(generated ${generated} ${output} PARENT_SCOPE)
endfunction()

set(ops Dialect/IR/KoptOps)
kopt_tablegen(${ops}.td ${ops}.h.inc -gen-op-decls)
kopt_tablegen(${ops}.td ${ops}.cpp.inc -gen-op-defs)
kopt_tablegen(${ops}.td ${ops}Dialect.h.inc -gen-dialect-decls -dialect=kopt)
kopt_tablegen(${ops}.td ${ops}Dialect.cpp.inc -gen-dialect-defs -dialect=kopt)
kopt_tablegen(${ops}.td ${ops}Types.h.inc -gen-typedef-decls -typedefs-dialect=kopt)
kopt_tablegen(${ops}.td ${ops}Types.cpp.inc -gen-typedef-defs -typedefs-dialect=kopt)
kopt_tablegen(${ops}.td ops.md -gen-dialect-doc -dialect=kopt)
set(attrs ../../lib/Dialect/IR/KoptAttrs)
kopt_tablegen(${attrs}.td ${attrs}.h.inc -gen-attrdef-decls -attrdefs-dialect=kopt)
kopt_tablegen(${attrs}.td ${attrs}.cpp.inc -gen-attrdef-defs -attrdefs-dialect=kopt)
kopt_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Kopt)
kopt_tablegen(Passes.td passes.md -gen-pass-doc)
add_custom_target(KoptGenerated DEPENDS ${generated})
