// JSON from files that may be damaged or hostile. Every failure is an Error.
#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "lrgpu/error.h"

namespace lrgpu {

// Returns f(), with the JSON library's exceptions turned into ours.
template <class F>
auto with_json_errors(F f) {
  try {
    return f();
  } catch (const nlohmann::json::exception& error) {
    // The message opens with "[json.exception.kind.123] ", and may go on to quote the whole file.
    const std::string_view message = error.what();
    const std::string_view cause = message.substr(message.find(']') + 2);
    throw Error(
        std::string(cause.substr(0, std::min<std::size_t>(cause.find("; last read"), 200))));
  }
}

// Copying or printing a JSON value recurses, so its depth is limited before it is parsed.
inline nlohmann::json parse_json_object(std::string_view text) {
  constexpr int kDeepest = 64;
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size() && depth >= 0; ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (++depth > kDeepest) throw Error("the JSON is nested too deeply");
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  nlohmann::json object = with_json_errors([&] { return nlohmann::json::parse(text); });
  if (!object.is_object()) throw Error("the JSON is not an object");
  return object;
}

// Class names may be written as numbers or as true and false.
inline std::string class_name(const nlohmann::json& name) {
  return name.is_number() || name.is_boolean() ? name.dump() : name.get<std::string>();
}

}  // namespace lrgpu
