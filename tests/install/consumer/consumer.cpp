// A user's program: it fits, saves, loads and predicts through the installed library.
#include <lrgpu/lrgpu.h>

#include <array>
#include <cmath>
#include <cstdio>

int main() try {
  const std::array<float, 8> x = {0, 0, 0, 0, 1, 1, 1, 1};
  const std::array<std::int32_t, 8> y = {0, 0, 0, 1, 0, 1, 1, 1};
  const lrgpu::DataView data{lrgpu::MatrixView::dense(x.data(), 8, 1), y.data()};
  lrgpu::save_model(lrgpu::train(data).model, "model.json");

  std::array<double, 16> probabilities{};
  lrgpu::predict(lrgpu::load_model("model.json"), data, lrgpu::Prediction::probabilities,
                 probabilities.data());
  std::printf("P(y = 1 | x = 1) = %.9f\n", probabilities.back());
  return std::abs(probabilities.back() - 0.75) < 1e-9 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
