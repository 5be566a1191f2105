// Vectors of 16 bytes, which every x86-64 and Arm processor has.
#include "engine.h"

constexpr Index VECTOR_BYTES = 16;
#include "entries.h"

const Engine PORTABLE = make_engine("portable");
