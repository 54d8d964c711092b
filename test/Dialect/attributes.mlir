// RUN: kopt %s -split-input-file -verify-diagnostics | FileCheck %s

// CHECK: #kopt.smem_plan<bytes = 24 : i64, alignment = 8, layout = "pack", optimal = true buffers [<name = "a", offset = 8,
module attributes {test.plan = #kopt.smem_plan<bytes = 24, alignment = 8, layout = "pack", optimal = true
    buffers [<name = "a", offset = 8, size = 16, alignment = 8, at = "", from = 0, until = 1>]>} {}

// -----

// expected-error @below {{'a' must end within the plan's 16 bytes}}
module attributes {test.plan = #kopt.smem_plan<bytes = 16, alignment = 8, layout = "bump"
    buffers [<name = "a", offset = 8, size = 16, alignment = 8, at = "", from = 0, until = 1>]>} {}

// -----

// expected-error @below {{the layout must be bump or pack, got 'tight'}}
module attributes {test.plan = #kopt.smem_plan<bytes = 0, alignment = 8, layout = "tight">} {}

// -----

// expected-error @below {{'a' must be aligned to 8 bytes, got offset 4}}
module attributes {test.buffer = #kopt.buffer<name = "a", offset = 4, size = 4, alignment = 8, at = "", from = 0, until = 1>} {}

// -----

// expected-error @below {{each role must have its warpgroups and its registers}}
module attributes {test.roles = #kopt.roles<warpgroups [1, 2] registers [0]>} {}

// -----

// expected-error @below {{a count must be 0 or a multiple of 8 in [24, 256], got 20}}
module attributes {test.roles = #kopt.roles<warpgroups [1, 2] registers [20, 0]>} {}
