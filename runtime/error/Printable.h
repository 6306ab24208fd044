// Makes text from a model, a file or a user safe to show on a terminal.

#ifndef TERCET_RUNTIME_ERROR_PRINTABLE_H
#define TERCET_RUNTIME_ERROR_PRINTABLE_H

#include <string>
#include <string_view>

namespace tercet {

/// `text` with each byte of a control character, or of anything that is not
/// UTF-8, written as `\xNN`. Applying it twice changes nothing more.
std::string printable(std::string_view text);

/// `printable(text)` in single quotes, cut short if it is very long.
std::string quote(std::string_view text);

} // namespace tercet

#endif // TERCET_RUNTIME_ERROR_PRINTABLE_H
