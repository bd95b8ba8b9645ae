// A model as standard SQL, with no function but EXP, SQRT and COALESCE.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "host/features/level_effects.h"
#include "host/io/atomic_file.h"
#include "host/model/exporting.h"
#include "host/model/model_file.h"
#include "host/table/spline.h"
#include "host/table/terms.h"
#include "host/table/values.h"
#include "lrgpu/error.h"
#include "lrgpu/export.h"

namespace lrgpu {
namespace {

using Kind = Term::Kind;
using Texts = std::vector<std::string>;

[[noreturn]] void refuse(std::string_view reason) {
  throw Error(fmt::format("SQL cannot express this model: {}", reason));
}

std::string enclosed(char quote, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) refuse(in_quotes(text) + " holds a NUL");
  std::string result(1, quote);
  for (const char c : text) result.append(c == quote ? 2 : 1, c);
  return result + quote;
}

std::string identifier(std::string_view name) { return enclosed('"', name); }

// The exponent makes it floating-point, where a plain 0.1 would be an exact decimal.
std::string literal(double value) {
  std::string text = fmt::to_string(value);
  if (text.find('e') == std::string::npos) text += "e0";
  return text.starts_with('-') ? '(' + text + ')' : text;  // two minus signs would open a comment
}

// Engines limit an expression's depth to 1,000, and a + b + c + ... is as deep as it is long.
std::string sum(std::span<const std::string> terms) {
  constexpr std::size_t kLongestChain = 32;
  if (terms.empty()) return '(' + literal(0) + ')';
  if (terms.size() <= kLongestChain) return '(' + joined(terms, "\n  + ") + ')';
  const std::size_t half = terms.size() / 2;
  return '(' + sum(terms.first(half)) + "\n  + " + sum(terms.subspan(half)) + ')';
}

// How each level may look as text. A database may hold 02139 as the number 2139, and true as 1.
std::vector<Texts> spellings_of(const Column& column) {
  std::set<std::string> taken(column.levels.begin(), column.levels.end());
  std::vector<Texts> spellings;
  for (const std::string& level : column.levels) {
    Texts& own = spellings.emplace_back(1, level);
    if (!is_boolean(level) && !parse_number(level)) continue;
    const std::string value = key_by_value(level);
    Texts others = {value, canonical(level)};
    if (whole_number(value)) others.push_back(value + ".0");
    for (const std::string& other : others) {
      if (taken.insert(other).second) own.push_back(other);
    }
  }
  if (column.missing_level) spellings.push_back({""});
  return spellings;
}

// The margin of a model with one output.
class Margin {
 public:
  // `offsets` has what each output's offset is multiplied by.
  Margin(const Model& model, std::span<const double> offsets)
      : model_(model), columns_(model.schema.columns) {
    if (model.intercepts[0] != 0) terms_.push_back(literal(model.intercepts[0]));
    for (std::int64_t j = 0; model.schema.empty() && j < model.columns(); ++j) {
      add(model.coefficients[j], identifier(model.features[j]));
    }
    for (const Term& term : terms_of(model.schema)) add_term(term);
    for (const Column& column : columns_) {
      if (column.role == Column::Role::offset) add(offsets[column.output], identifier(column.name));
    }
  }

  std::string text() const { return sum(terms_); }

 private:
  // The weight comes first, so that whole numbers are never multiplied as such, and overflow.
  void add(double weight, const std::string& factors) {
    if (weight != 0) terms_.push_back(literal(weight) + " * " + factors);
  }

  std::string number(int position) const {
    const Column& column = columns_[position];
    const std::string value = fmt::format("CAST({} AS DOUBLE PRECISION)", identifier(column.name));
    return column.mean ? fmt::format("COALESCE({}, {})", value, literal(*column.mean)) : value;
  }

  std::string product(std::span<const int> positions) const {
    Texts factors;
    for (const int position : positions) factors.push_back(number(position));
    return joined(factors, " * ");
  }

  void add_term(const Term& term) {
    const auto weights = std::span(model_.coefficients).subspan(term.first, term.count);
    if (involves_levels(term, model_.schema)) {
      if (std::ranges::count(weights, 0) < term.count) terms_.push_back(lookup(term));
    } else if (term.kind == Kind::monomials) {
      const std::vector<std::vector<int>> monomials = monomial_factors(model_.schema);
      for (std::size_t k = 0; k < monomials.size(); ++k) add(weights[k], product(monomials[k]));
    } else if (term.kind == Kind::root) {
      add(weights[0], fmt::format("SQRT({})", number(term.columns[0])));
    } else {
      add(weights[0], product(term.columns));
      if (term.kind == Kind::spline) add_pieces(term.columns[0], weights.subspan(1));
    }
  }

  void add_pieces(int position, std::span<const double> coefficients) {
    const std::vector<double>& knots = columns_[position].knots;
    const Spline spline(knots);
    const std::vector<double> weights = spline.piece_weights(coefficients);
    const std::string x = number(position), last = literal(knots.back());
    for (std::size_t k = 0; k + 1 < knots.size(); ++k) {
      const std::string knot = literal(knots[k]);
      add(weights[k],
          fmt::format(
              "CASE WHEN {0} <= {1} THEN 0e0 WHEN {0} >= {2} THEN {3} ELSE {4} * {4} * {4} END", x,
              knot, last, literal(spline.piece(k, knots.back())),
              fmt::format("(({} - {}) / {})", x, knot, literal(spline.range()))));
    }
    add(weights.back(), fmt::format("CASE WHEN {0} <= {1} THEN 0e0 ELSE {0} - {1} END", x, last));
  }

  // `results` has one for each level, and last, that of an unseen one.
  std::string by_level(int position, const Texts& results) const {
    const std::vector<Texts> spellings = spellings_of(columns_[position]);
    std::string cases;
    for (std::size_t level = 0; level < spellings.size(); ++level) {
      if (results[level] == results.back()) continue;
      for (const std::string& spelling : spellings[level]) {
        cases += fmt::format("\n    WHEN {} THEN {}", enclosed('\'', spelling), results[level]);
      }
    }
    if (cases.empty()) return results.back();
    return fmt::format("CASE COALESCE(CAST({} AS VARCHAR), ''){}\n    ELSE {} END",
                       identifier(columns_[position].name), cases, results.back());
  }

  std::string lookup(const Term& term) const {
    const LevelEffects effects(model_, term);
    // A number multiplies its one result, and a category chooses among its several.
    const auto combine = [&](std::size_t side, const Texts& results) {
      if (side == term.columns.size()) return results[0];
      const int position = term.columns[side];
      return is_category(columns_[position]) ? by_level(position, results) : results[0];
    };
    Texts outer, inner;
    for (std::int64_t a = 0; a < effects.first_size; ++a) {
      inner.clear();
      for (std::int64_t b = 0; b < effects.second_size; ++b)
        inner.push_back(literal(effects.at(a, b, 0)));
      outer.push_back(combine(1, inner));
    }
    std::string text = combine(0, outer);
    for (const int position : term.columns) {
      if (!is_category(columns_[position])) text += " * " + number(position);
    }
    return text;
  }

  const Model& model_;
  const std::vector<Column>& columns_;
  Texts terms_;
};

// exp(margin of `other` - margin of `own`), as one sum over the differences of their coefficients.
std::string odds(const Model& model, int other, int own) {
  // With two classes, the first has the margin 0.
  const int shift = model.outputs() == 1 ? 1 : 0;
  std::vector<double> signs(model.outputs());
  if (other >= shift) signs[other - shift] = 1;
  if (own >= shift) signs[own - shift] = -1;
  Model difference{.classes = {"", ""},
                   .features = model.features,
                   .coefficients = std::vector<double>(model.columns()),
                   .intercepts = {0},
                   .l1 = model.l1,
                   .l2 = model.l2,
                   .schema = model.schema};
  for (int k = 0; k < model.outputs(); ++k) {
    for (std::int64_t j = 0; signs[k] != 0 && j < model.columns(); ++j) {
      difference.coefficients[j] += signs[k] * model.coefficients[k * model.columns() + j];
    }
    difference.intercepts[0] += signs[k] * model.intercepts[k];
  }
  return "EXP" + Margin(difference, signs).text();
}

// 1 / sum of the odds. Unlike exp(own) / sum of exp, it never divides infinity by infinity.
std::string probability(const Model& model, int own) {
  Texts terms = {literal(1)};
  for (int other = 0; other < std::ssize(model.classes); ++other) {
    if (other != own) terms.push_back(odds(model, other, own));
  }
  return "1e0 / " + sum(terms);
}

}  // namespace

std::vector<std::string> export_sql(const Model& model, const std::filesystem::path& path) {
  check_model(model);
  constexpr double kMostTerms = 1e7;
  const int classes = static_cast<int>(model.classes.size());
  const double terms =
      static_cast<double>(classes) * (classes - 1) * static_cast<double>(model.columns() + 1);
  if (classes > 2 && terms > kMostTerms) {
    refuse(
        fmt::format("each class's probability repeats every class's terms, {:.2g} in all; ONNX has "
                    "no such limit",
                    terms));
  }
  std::vector<std::string> notes;
  std::string text;
  if (classes == 2) {
    text = probability(model, 1);
    notes.push_back("the expression is the probability of " + model.classes[1]);
  } else {
    for (int k = 0; k < classes; ++k) {
      text += fmt::format("{}{} AS {}", k == 0 ? "" : ",\n", probability(model, k),
                          identifier("p_" + model.classes[k]));
    }
    notes.emplace_back("there is an expression for the probability of each class");
  }
  note_parsed_inputs(model.schema, notes);
  write_file(path, text + '\n');
  return notes;
}

}  // namespace lrgpu
