// Everything that is compiled once for each instruction set.
#pragma once

#include "polish.h"
#include "solve.h"
#include "step.h"
#include "tiles.h"

namespace {

// It must stay a constant expression: code that ran on loading could use missing instructions.
constexpr Engine make_engine(const char *name) {
    return {name,
            run_rows,
            find_residuals,
            multiply_by_cache,
            solve,
            multiply_band<double>,
            multiply_band<float>,
            multiply_rows,
            expm1_in_place<double>,
            expm1_in_place<float>};
}

} // namespace
