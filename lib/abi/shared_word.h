// Access to words that another thread or process changes. Each use names its ordering.
#pragma once

namespace weft::abi {

// x86-32 aligns a 64-bit member to 4 bytes, for which the compiler would call a library that locks.
// Every shared word is aligned to its size.
template <typename T>
struct alignas(sizeof(T)) Aligned {
  T value;
};

template <typename T>
T LoadRelaxed(const T& word) {
  Aligned<T> copy;
  __atomic_load(reinterpret_cast<const Aligned<T>*>(&word), &copy, __ATOMIC_RELAXED);
  return copy.value;
}

template <typename T>
T LoadAcquire(const T& word) {
  Aligned<T> copy;
  __atomic_load(reinterpret_cast<const Aligned<T>*>(&word), &copy, __ATOMIC_ACQUIRE);
  return copy.value;
}

template <typename T, typename U>
void StoreRelaxed(T& word, U value) {
  Aligned<T> converted{static_cast<T>(value)};
  __atomic_store(reinterpret_cast<Aligned<T>*>(&word), &converted, __ATOMIC_RELAXED);
}

template <typename T, typename U>
void StoreRelease(T& word, U value) {
  Aligned<T> converted{static_cast<T>(value)};
  __atomic_store(reinterpret_cast<Aligned<T>*>(&word), &converted, __ATOMIC_RELEASE);
}

// For counters and cursors, which order nothing else. Returns the old value.
template <typename T, typename U>
T AddRelaxed(T& word, U amount) {
  return __atomic_fetch_add(&reinterpret_cast<Aligned<T>*>(&word)->value, static_cast<T>(amount),
                            __ATOMIC_RELAXED);
}

}  // namespace weft::abi
