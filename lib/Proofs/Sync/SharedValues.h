//===- SharedValues.h - The bytes of shared memory that are known ---------===//

#ifndef KOPT_LIB_PROOFS_SYNC_SHAREDVALUES_H
#define KOPT_LIB_PROOFS_SYNC_SHAREDVALUES_H

#include "Proofs/Sync/Launch.h"
#include "Proofs/Sync/Layout.h"

namespace kopt::interpreter {

/// Roles, flags and tile numbers. Data is unknown, and takes no room.
class SharedValues {
public:
  Scalar load(Place place, unsigned bytes) const {
    Scalar whole{0};
    auto byte = known.find(place.key());
    for (unsigned index = 0; index < bytes; ++index, ++byte) {
      if (byte == known.end() || byte->first != place.key() + index)
        return {};
      whole.taint |= byte->second.taint;
      if (byte->second.value && whole.value)
        *whole.value |= *byte->second.value << 8 * index;
      else
        whole.value.reset();
    }
    return whole;
  }

  void store(Place place, unsigned bytes, Scalar whole) {
    for (unsigned index = 0; index < bytes; ++index)
      known[place.key() + index] = {
          whole.value
              ? std::optional<uint64_t>(uint8_t(*whole.value >> 8 * index))
              : std::nullopt,
          whole.taint};
  }

  void forget(Place place, uint64_t bytes) {
    if (!known.empty() && place.key() + bytes > known.begin()->first &&
        place.key() <= known.rbegin()->first)
      known.erase(known.lower_bound(place.key()),
                  known.lower_bound(place.key() + bytes));
  }

private:
  std::map<uint64_t, Scalar> known;
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_SHAREDVALUES_H
