// A kernel that calls into another file, and so needs -rdc.
__device__ int triple(int value);

__global__ void caller(int *out) { out[threadIdx.x] = triple(threadIdx.x); }
