// Access to words that another thread or process changes. Each use names its ordering.
#pragma once

namespace weft::abi {

template <typename T>
T LoadRelaxed(const T& word) {
  T value;
  __atomic_load(&word, &value, __ATOMIC_RELAXED);
  return value;
}

template <typename T>
T LoadAcquire(const T& word) {
  T value;
  __atomic_load(&word, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <typename T, typename U>
void StoreRelaxed(T& word, U value) {
  T converted = value;
  __atomic_store(&word, &converted, __ATOMIC_RELAXED);
}

template <typename T, typename U>
void StoreRelease(T& word, U value) {
  T converted = value;
  __atomic_store(&word, &converted, __ATOMIC_RELEASE);
}

// For counters and cursors, which order nothing else. Returns the old value.
template <typename T, typename U>
T AddRelaxed(T& word, U amount) {
  return __atomic_fetch_add(&word, static_cast<T>(amount), __ATOMIC_RELAXED);
}

}  // namespace weft::abi
