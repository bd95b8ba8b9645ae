// The few messages of onnx.proto that an export needs, in protobuf's wire format.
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

// The numbers of each message's fields.
// clang-format off
struct AttributeProto {
  enum Field { name = 1, f = 2, i = 3, s = 4, floats = 7, ints = 8, strings = 9, type = 20 };
  enum Type { of_float = 1, of_int = 2, of_string = 3, of_floats = 6, of_ints = 7, of_strings = 8 };
};
struct NodeProto { enum Field { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7 }; };
struct GraphProto { enum Field { node = 1, name = 2, initializer = 5, input = 11, output = 12 }; };
struct ModelProto {
  enum Field { ir_version = 1, producer_name = 2, producer_version = 3, graph = 7, opset_import = 8, metadata_props = 14 };
};
struct OperatorSetIdProto { enum Field { domain = 1, version = 2 }; };
struct StringStringEntryProto { enum Field { key = 1, value = 2 }; };
struct TensorProto { enum Field { dims = 1, data_type = 2, name = 8, raw_data = 9 }; };
struct ValueInfoProto { enum Field { name = 1, type = 2 }; };
struct TypeProto { enum Field { tensor_type = 1 }; };
struct TensorTypeProto { enum Field { elem_type = 1, shape = 2 }; };
struct TensorShapeProto { enum Field { dim = 1 }; };
struct DimensionProto { enum Field { dim_value = 1, dim_param = 2 }; };
// clang-format on

using Indices = std::vector<std::int64_t>;

inline Message empty_attribute(std::string_view name, AttributeProto::Type type) {
  return Message().text(AttributeProto::name, name).integer(AttributeProto::type, type);
}
inline Message attribute(std::string_view name, float value) {
  return empty_attribute(name, AttributeProto::of_float).real(AttributeProto::f, value);
}
inline Message attribute(std::string_view name, int value) {
  return empty_attribute(name, AttributeProto::of_int).integer(AttributeProto::i, value);
}
inline Message attribute(std::string_view name, std::string_view value) {
  return empty_attribute(name, AttributeProto::of_string).text(AttributeProto::s, value);
}
inline Message attribute(std::string_view name, const std::vector<float>& values) {
  return empty_attribute(name, AttributeProto::of_floats)
      .array<float>(AttributeProto::floats, values);
}
inline Message attribute(std::string_view name, const Indices& values) {
  Message list = empty_attribute(name, AttributeProto::of_ints);
  for (const std::int64_t value : values) list.integer(AttributeProto::ints, value);
  return list;
}
inline Message attribute(std::string_view name, const std::vector<std::string>& values) {
  Message list = empty_attribute(name, AttributeProto::of_strings);
  for (const std::string& value : values) list.text(AttributeProto::strings, value);
  return list;
}

enum class Type { float32 = 1, int64 = 7, string = 8 };

constexpr std::string_view kMachineLearning = "ai.onnx.ml";  // the other domain has no name

class Graph {
 public:
  using Names = std::vector<std::string>;

  // A value has a row for each example, and with a width, that many columns.
  void input(std::string_view name, Type type, std::int64_t width) {
    graph_.message(GraphProto::input, value(name, type, width));
  }
  void output(std::string_view name, Type type, std::int64_t width = -1) {
    graph_.message(GraphProto::output, value(name, type, width));
  }

  // Each of these returns the name of the value that it makes. Without `outputs`, there is one.
  std::string node(std::string_view domain, std::string_view operation, const Names& inputs,
                   const std::vector<Message>& attributes = {}, Names outputs = {}) {
    const std::string name = new_name(operation);
    if (outputs.empty()) outputs = {name};
    Message node;
    for (const std::string& input : inputs) node.text(NodeProto::input, input);
    for (const std::string& output : outputs) node.text(NodeProto::output, output);
    for (const Message& attribute : attributes) node.message(NodeProto::attribute, attribute);
    node.text(NodeProto::name, name)
        .text(NodeProto::op_type, operation)
        .text(NodeProto::domain, domain);
    graph_.message(GraphProto::node, node);
    return outputs[0];
  }
  std::string apply(std::string_view operation, const Names& inputs) {
    return node("", operation, inputs);
  }

  template <class T>
  std::string constant(const std::vector<T>& values, const Indices& shape) {
    std::string name = new_name("constant");
    const Type type = std::is_same_v<T, float> ? Type::float32 : Type::int64;
    Message tensor;
    for (const std::int64_t size : shape) tensor.integer(TensorProto::dims, size);
    tensor.integer(TensorProto::data_type, static_cast<int>(type)).text(TensorProto::name, name);
    graph_.message(GraphProto::initializer, tensor.array<T>(TensorProto::raw_data, values));
    return name;
  }
  template <class T>
  std::string constant(const std::vector<T>& values) {
    return constant(values, {std::ssize(values)});
  }

  std::string columns(const std::string& matrix, const Indices& indices) {
    return node("", "Gather", {matrix, constant(indices)}, {attribute("axis", 1)});
  }
  // The result has one dimension.
  std::string column(const std::string& matrix, std::int64_t index) {
    return node("", "Gather", {matrix, constant(Indices{index}, {})}, {attribute("axis", 1)});
  }
  std::string side_by_side(const Names& matrices) {
    return matrices.size() == 1 ? matrices[0]
                                : node("", "Concat", matrices, {attribute("axis", 1)});
  }

  // These versions date from 2020, so that old runtimes load the file.
  Message model(std::string_view producer, std::string_view version) const {
    const auto operators = [](std::string_view domain, int release) {
      return Message()
          .text(OperatorSetIdProto::domain, domain)
          .integer(OperatorSetIdProto::version, release);
    };
    return Message()
        .integer(ModelProto::ir_version, 7)
        .text(ModelProto::producer_name, producer)
        .text(ModelProto::producer_version, version)
        .message(ModelProto::graph, Message(graph_).text(GraphProto::name, producer))
        .message(ModelProto::opset_import, operators("", 13))
        .message(ModelProto::opset_import, operators(kMachineLearning, 2));
  }

 private:
  static Message value(std::string_view name, Type type, std::int64_t width) {
    Message shape =
        Message().message(TensorShapeProto::dim, Message().text(DimensionProto::dim_param, "rows"));
    if (width >= 0)
      shape.message(TensorShapeProto::dim, Message().integer(DimensionProto::dim_value, width));
    const Message tensor = Message()
                               .integer(TensorTypeProto::elem_type, static_cast<int>(type))
                               .message(TensorTypeProto::shape, shape);
    return Message()
        .text(ValueInfoProto::name, name)
        .message(ValueInfoProto::type, Message().message(TypeProto::tensor_type, tensor));
  }

  std::string new_name(std::string_view stem) {
    return std::string(stem) + "_" + std::to_string(names_++);
  }

  Message graph_;
  int names_ = 0;
};

inline void add_metadata(Message& model, std::string_view key, std::string_view value) {
  model.message(
      ModelProto::metadata_props,
      Message().text(StringStringEntryProto::key, key).text(StringStringEntryProto::value, value));
}

}  // namespace lrgpu::onnx
