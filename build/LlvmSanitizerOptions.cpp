// LLVM's inline allocators poison memory when they are compiled with
// AddressSanitizer, and the SDK's libraries, which were not, never unpoison it.

// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer gives the name.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0";
}
