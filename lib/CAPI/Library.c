/* CMake wants a source file. The code is in KoptCompiler. */
#include "kopt-c/Kopt.h"
