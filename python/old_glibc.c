/*===- old_glibc.c - What LLVM's archives want and glibc 2.28 lacks -------===*\
|*                                                                            *|
|* The wheel links archives that were compiled for a newer C library against  *|
|* the old one. Its export list keeps these symbols private.                  *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
 */

/* Zero is the safe value: libstdc++ then counts references atomically. */
char __libc_single_threaded = 0;

/* LLVM calls mallinfo2 only to print statistics. */
struct HeapStatistics {
  size_t counts[10];
};
struct HeapStatistics mallinfo2(void) { return (struct HeapStatistics){{0}}; }

/* LLVM uses this to name temporary files, and retries if a name is taken. */
uint32_t arc4random(void) {
  static uint32_t calls;
  uint32_t value = (uint32_t)getpid() + ++calls;
  syscall(SYS_getrandom, &value, sizeof(value), 0);
  return value;
}

/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
 */
