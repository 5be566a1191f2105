// Only the code between the pragmas may use these instructions: module.cpp asks the processor
// first.
#include "engine.h"

#ifdef __x86_64__
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

constexpr Index VECTOR_BYTES = 32;
#include "entries.h"

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

const Engine AVX2 = make_engine("avx2");
#endif
