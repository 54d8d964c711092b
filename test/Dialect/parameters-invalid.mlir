// RUN: kopt %s -split-input-file -verify-diagnostics

// expected-error @below {{this divides 4 by 0}}
#by_zero = #kopt.size<4 ceildiv (2 - 2)>

// -----

// expected-error @below {{a size must fit in 32 bits, got 4294967296}}
#too_large = #kopt.size<65536 * 65536>

// -----

// expected-error @below {{a size must not be negative, got -1}}
!negative = !kopt.memref<(1 - 2) x f32>

// -----

#flag = true
// expected-error @below {{expected an integer, an alias of one, or an expression in parentheses}}
!no_number = !kopt.vector<#flag x f32>

// -----

// expected-error @below {{a size is an i32, an i64 or an index, got 'f32'}}
#float = #kopt.size<4> : f32

// -----

// expected-error @below {{vector types must have positive constant sizes}}
!empty = !kopt.vector<(4 - 4) x f32>
