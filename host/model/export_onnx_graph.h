// The few messages of onnx.proto that an export needs, in protobuf's wire format. The numbers are
// those of the messages' fields.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu::onnx {

class Message {
 public:
  Message& integer(int field, std::int64_t value) {
    varint(field << 3);
    varint(value);
    return *this;
  }
  Message& real(int field, float value) {
    varint(field << 3 | 5);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Message& text(int field, std::string_view value) {
    varint(field << 3 | 2);
    varint(value.size());
    bytes_ += value;
    return *this;
  }
  Message& message(int field, const Message& value) { return text(field, value.bytes_); }

  // For numbers in their little-endian form.
  template <class T>
  Message& array(int field, std::span<const T> values) {
    static_assert(std::endian::native == std::endian::little);
    return text(field, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

// AttributeProto, whose field 20 is the type.
inline Message attribute(std::string_view name, float value) {
  return Message().text(1, name).real(2, value).integer(20, 1);
}
inline Message attribute(std::string_view name, int value) {
  return Message().text(1, name).integer(3, value).integer(20, 2);
}
inline Message attribute(std::string_view name, std::string_view value) {
  return Message().text(1, name).text(4, value).integer(20, 3);
}
inline Message attribute(std::string_view name, const std::vector<float>& values) {
  return Message().text(1, name).array<float>(7, values).integer(20, 6);
}
inline Message attribute(std::string_view name, const std::vector<std::int64_t>& values) {
  Message list = Message().text(1, name).integer(20, 7);
  for (const std::int64_t value : values) list.integer(8, value);
  return list;
}
inline Message attribute(std::string_view name, const std::vector<std::string>& values) {
  Message list = Message().text(1, name).integer(20, 8);
  for (const std::string& value : values) list.text(9, value);
  return list;
}

enum class Type { float32 = 1, int64 = 7, string = 8 };

constexpr std::string_view kMachineLearning = "ai.onnx.ml";  // the other domain has no name

class Graph {
 public:
  // A value has a row for each example, and with a width, that many columns.
  void input(std::string_view name, Type type, std::int64_t width) {
    graph_.message(11, value(name, type, width));
  }
  void output(std::string_view name, Type type, std::int64_t width = -1) {
    graph_.message(12, value(name, type, width));
  }

  // Returns the name of the first output. Without `outputs`, there is one with a new name.
  std::string node(std::string_view domain, std::string_view operation,
                   const std::vector<std::string>& inputs,
                   const std::vector<Message>& attributes = {},
                   std::vector<std::string> outputs = {}) {
    const std::string name = new_name(operation);
    if (outputs.empty()) outputs = {name};
    Message node;
    for (const std::string& input : inputs) node.text(1, input);
    for (const std::string& output : outputs) node.text(2, output);
    for (const Message& attribute : attributes) node.message(5, attribute);
    graph_.message(1, node.text(3, name).text(4, operation).text(7, domain));
    return outputs[0];
  }

  std::string columns(const std::string& matrix, const std::vector<std::int64_t>& indices) {
    return gather(matrix, Message().integer(1, std::ssize(indices)), indices);
  }
  // The result has one dimension.
  std::string column(const std::string& matrix, std::int64_t index) {
    return gather(matrix, Message(), {index});
  }

  // ModelProto. These versions date from 2020, so that old runtimes load the file.
  Message model(std::string_view producer, std::string_view version) const {
    return Message()
        .integer(1, 7)
        .text(2, producer)
        .text(3, version)
        .message(7, Message(graph_).text(2, producer))
        .message(8, Message().text(1, "").integer(2, 13))
        .message(8, Message().text(1, kMachineLearning).integer(2, 1));
  }

 private:
  static Message value(std::string_view name, Type type, std::int64_t width) {
    Message shape = Message().message(1, Message().text(2, "rows"));
    if (width >= 0) shape.message(1, Message().integer(1, width));
    const Message tensor = Message().integer(1, static_cast<int>(type)).message(2, shape);
    return Message().text(1, name).message(2, Message().message(1, tensor));
  }

  std::string gather(const std::string& matrix, Message tensor,
                     const std::vector<std::int64_t>& indices) {
    const std::string name = new_name("indices");
    tensor.integer(2, static_cast<int>(Type::int64)).text(8, name).array<std::int64_t>(9, indices);
    graph_.message(5, tensor);
    return node("", "Gather", {matrix, name}, {attribute("axis", 1)});
  }

  std::string new_name(std::string_view stem) {
    return std::string(stem) + "_" + std::to_string(names_++);
  }

  Message graph_;
  int names_ = 0;
};

}  // namespace lrgpu::onnx
