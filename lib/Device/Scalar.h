//===- Scalar.h - A number that may be unknown ----------------------------===//

#ifndef KOPT_LIB_DEVICE_SCALAR_H
#define KOPT_LIB_DEVICE_SCALAR_H

#include <cstdint>
#include <optional>

namespace kopt::exec {

/// One bit for each input of the launch that a value depends on. If there are
/// more inputs than bits, some share one.
using Taint = uint64_t;
/// The value depends on whether a single test of an mbarrier came early or
/// late.
inline constexpr Taint kPeeked = Taint(1) << 63;
/// The value is a hash of how some data was computed. It serves only to tell
/// whether two stores write the same.
inline constexpr Taint kFingerprint = Taint(1) << 62;
/// Lanes have exchanged the fingerprinted data, so two different fingerprints
/// may still be the same value.
inline constexpr Taint kExchanged = Taint(1) << 61;
/// With values: some lanes may have a `ShadowState`.
inline constexpr Taint kHasShadow = Taint(1) << 60;
inline constexpr Taint kInputBits = kHasShadow - 1;
/// With values, the inputs are the unknown arrays and parameters. The top two
/// input bits are reserved: for the results of skipped MMAs, and for any other
/// cause.
inline constexpr Taint kOtherUnknown = kHasShadow >> 1,
                       kSkippedProduct = kOtherUnknown >> 1;

struct Scalar {
  /// Null if it is unknown.
  std::optional<uint64_t> value;
  Taint taint = 0;
};

inline Scalar sumOf(Scalar left, Scalar right) {
  return {left.value && right.value ? std::optional(*left.value + *right.value)
                                    : std::nullopt,
          left.taint | right.taint};
}

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_SCALAR_H
