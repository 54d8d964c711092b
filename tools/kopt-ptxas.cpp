//===- kopt-ptxas.cpp - A stand-in for ptxas that checks its output -------===//

#include "Driver/Driver.h"

int main(int argc, char **argv) { return kopt::runPtxasWrapper(argc, argv); }
