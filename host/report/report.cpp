#include "host/report/report.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "host/report/figures.h"
#include "host/support/text.h"

namespace lrgpu::report {
namespace {

// The first two colours stay apart under every common colour blindness.
constexpr std::string_view kStyle = R"css(
:root{color-scheme:light dark;--ink:#1c2330;--soft:#5b6472;--rule:#e0e4ea;--page:#fff}
@media(prefers-color-scheme:dark){:root{--ink:#e6e9ef;--soft:#a3abb8;--rule:#333a46;--page:#14181f}}
body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);max-width:78rem;margin:auto;padding:1rem;overflow-wrap:anywhere}
h1{font-size:1.45rem;margin:.3rem 0}h2{font-size:1.05rem;margin:1.3rem 0 .4rem}
p{color:var(--soft);margin:.3rem 0}.warning{color:var(--ink);border-left:4px solid #e8710a;padding:.3rem .7rem}
.columns{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,22rem),1fr));gap:0 1.6rem}
figure{margin:0}figcaption{font-size:.88rem}figcaption span{display:inline-block;margin-right:.7em}
i{display:inline-block;width:.7em;height:.7em;border-radius:50%;margin-right:.3em;background:currentColor}
dl{display:grid;grid-template-columns:auto 1fr;gap:.15rem 1rem;margin:0}dt{color:var(--soft);white-space:nowrap}dd{margin:0}
.scroll{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums;white-space:nowrap}
td,th{padding:.2rem .6rem;text-align:right;border-bottom:1px solid var(--rule)}
tr>:first-child{text-align:left;position:sticky;left:0;background:var(--page);padding-left:0;max-width:45vw;overflow:hidden;text-overflow:ellipsis}
text{font-size:12px;fill:var(--soft);text-anchor:middle}.end{text-anchor:end}.small{font-size:9px}
.grid{fill:none;stroke:var(--rule)}.shade{fill:currentColor;opacity:.11}
.line,.dots{fill:none;stroke:currentColor;stroke-linecap:round;stroke-linejoin:round}.line{stroke-width:1.8}.dots{opacity:.85}
.ink{color:var(--ink)}.faint{color:var(--soft);stroke-width:1;opacity:.6}
.s0{color:#2a7ad4}.s1{color:#e8710a}.s2{color:#1e9e6a}.s3{color:#c94fb0}.s4{color:#8a63d2}
.s5{color:#b59b00}.s6{color:#12a5b8}.s7{color:#d93a3a}.s8{color:#94694a}.s9{color:#7d8794}
)css";

std::string definitions(const TextRows& rows) {
  std::string html = "<dl>";
  for (const auto& row : rows)
    html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escape_html(row[0]), escape_html(row[1]));
  return html + "</dl>";
}

std::string table(const TextRows& rows) {
  if (rows.empty()) return "";
  std::string html = R"(<div class="scroll"><table>)";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) {
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escape_html(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>";
}

std::string paragraph(std::string_view text, std::string_view attributes = "") {
  return text.empty() ? "" : fmt::format("<p{}>{}</p>\n", attributes, escape_html(text));
}

std::string coefficients_section(const Run& run) {
  const Model& model = run.fit.model;
  const auto [rows, caption] = shown_coefficients(model, model.outputs() == 1 ? 200 : 40);
  const std::string why_not = why_no_inference(model);
  TextRows cells = {{"Term", "Estimate", "Odds ratio"}};
  if (why_not.empty())
    cells[0].insert(cells[0].end(), {"Std. error", "z", "p", "95% interval of the estimate"});
  for (const GlmRow& row : rows) {
    auto& line =
        cells.emplace_back(1, model.outputs() == 1 ? row.term : row.term + " for " + row.label);
    if (row.aliased) {
      line.emplace_back(row.reference ? "reference" : "held at zero");
      continue;
    }
    if (std::isinf(row.estimate)) {
      line.emplace_back(row.estimate > 0 ? "+infinity" : "-infinity");
      continue;
    }
    line.insert(line.end(),
                {fmt::format("{:#.5g}", row.estimate), fmt::format("{:#.4g}", row.odds_ratio)});
    if (std::isnan(row.z)) continue;
    line.insert(line.end(),
                {fmt::format("{:#.4g}", row.standard_error), fmt::format("{:.2f}", row.z),
                 format_p_value(row.p), fmt::format("{:#.4g} to {:#.4g}", row.lower, row.upper)});
  }
  std::string html =
      "<h2>Coefficients</h2>" + paragraph(caption.empty() ? "" : "Showing " + caption + '.');
  if (run.options.inference) html += paragraph(why_not + describe_errors(model, run.fit.summary));
  if (const auto& inference = run.fit.summary.inference; inference && why_not.empty()) {
    html += paragraph(fmt::format("Deviance {:.2f}, null deviance {:.2f}, AIC {:.2f}.",
                                  inference->deviance, inference->null_deviance, inference->aic));
  }
  return html + table(cells);
}

std::string metrics_section(std::string_view title, const Metrics& metrics, const Model& model) {
  return fmt::format("<section><h2>{}</h2>{}<br>{}</section>\n", escape_html(title),
                     definitions(describe_metrics(metrics, model)),
                     table(confusion_table(metrics, model)));
}

}  // namespace

std::string render(const Run& run, const ScoredSample& sample) {
  const auto& [model, summary] = run.fit;
  const std::string title = escape_html("Logistic regression on " +
                                        std::filesystem::path(run.sources[0]).filename().string());
  const bool sampled = sample.metrics.rows < summary.rows;
  const Metrics& plotted = run.valid != nullptr ? *run.valid : sample.metrics;
  const std::string training = sampled ? "a sample of the training rows" : "the training rows";

  std::string html = fmt::format(
      R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head><body><h1>{0}</h1>
)",
      title, kStyle);
  html += paragraph(fmt::format(
      "{}, {}: log-loss {:.4g}, accuracy {:.1f}%. ROC and calibration are of {}.",
      counted(summary.rows, "row"), counted(summary.columns, "feature"), summary.log_loss,
      100 * summary.accuracy, run.valid != nullptr ? "the validation rows" : training));
  const std::string& warning = run.warning;
  html += paragraph(warning.empty() ? "" : "Warning: " + warning + '.', R"( class="warning")");
  html += R"(<div class="columns">)" + data_figure(run, sample) + loss_figure(run.fit) +
          roc_figure(model, plotted) + calibration_figure(model, plotted);
  if (summary.path) html += cv_figure(*summary.path) + path_figure(model, *summary.path);
  html += "</div><h2>The fit</h2>" + definitions(describe_run(run));
  html += R"(<div class="columns">)" + metrics_section("On " + training, sample.metrics, model);
  if (run.valid != nullptr) html += metrics_section("On the validation rows", *run.valid, model);
  return html + "</div>" + coefficients_section(run) + "<br>" +
         paragraph(fmt::format("Made by lr_gpu {}.", version())) + "</body></html>\n";
}

}  // namespace lrgpu::report
