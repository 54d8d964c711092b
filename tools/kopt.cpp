//===- kopt.cpp - The kopt command ----------------------------------------===//

#include "Driver/Driver.h"

int main(int argc, char **argv) { return kopt::runKopt(argc, argv); }
