//===- Timeline.cpp - Drawing one run -------------------------------------===//

#include "Report/Html/Sections.h"
#include "llvm/ADT/MapVector.h"
#include <map>

using namespace kopt;
using namespace kopt::html;
using namespace llvm;

static constexpr unsigned kRowPixels = 44, kAxisPixels = 24;

/// Colour-blind readers can distinguish these colours (Okabe and Ito).
static constexpr StringLiteral kColors[] = {"#56b4e9", "#e69f00", "#2cc79c",
                                            "#f0e442", "#cc79a7", "#8c8cf0"};

/// The name by which a barrier is coloured. All stages of a ring share it, as
/// do the copies of a barrier in other blocks.
static StringRef familyOf(StringRef barrier) {
  barrier = barrier.split(" in block ").first;
  return barrier.starts_with("the mbarrier at") ? "mbarriers without a name"
         : barrier.ends_with("]")               ? barrier.rsplit('[').first
                                                : barrier;
}

/// For example `2:57`, for phase 57 of stage 2.
static std::string labelOf(const TimelineMark &mark) {
  StringRef barrier = StringRef(mark.barrier).split(" in block ").first;
  if (mark.kind == TimelineMark::Exit || mark.kind == TimelineMark::Fault ||
      barrier.empty())
    return nameOf(mark.kind).str();
  std::string stage =
      barrier.consume_back("]") ? (barrier.rsplit('[').second + ":").str() : "";
  return stage + (mark.phase ? utostr(*mark.phase) : "-");
}

namespace {

class Drawing {
public:
  Drawing(const SyncReport &sync, raw_ostream &os)
      : rows(sync.timeline), start(sync.timelineStart), os(os) {
    for (const TimelineLane &row : rows)
      for (const TimelineMark &mark : row.marks) {
        steps = std::max(steps, mark.end);
        hasFault |= mark.kind == TimelineMark::Fault;
      }
  }

  void write(size_t number) {
    constexpr unsigned kStepPixels = 38;
    os << formatv(
        "<h3>Timeline of one run <small>steps {0} to {1}{2}</small></h3><div "
        "class='timeline'>",
        start, start + steps, start ? "; the steps before are left out" : "");
    // Radio buttons control the zoom, so the page needs no script.
    for (StringRef zoom : {"close", "whole"})
      os << formatv("<input type='radio' class='{0}' name='zoom{1}' "
                    "id='{0}{1}'{2}><label for='{0}{1}'>{3}</label>",
                    zoom, number, zoom == "close" ? " checked" : "",
                    zoom == "close" ? "close up" : "all steps");
    os << "<div class='rows'><div class='names'>";
    for (const TimelineLane &row : rows)
      os << "<div>" << escaped(row.name) << "</div>";
    os << formatv(
        "</div><div class='scroll{0}'><svg role='img' aria-label='the steps of "
        "each warp' style='--close:{1}px' height='{2}'>"
        "<marker id='tip{3}' viewBox='0 0 6 6' refX='6' refY='3' "
        "markerWidth='7' markerHeight='7' orient='auto'><path d='M0 0L6 3L0 "
        "6z'/></marker>\n",
        hasFault ? " from-end" : "", uint64_t(steps) * kStepPixels,
        kAxisPixels + rows.size() * kRowPixels, number);
    writeAxis();
    writeArrows(number);
    for (auto [index, row] : enumerate(rows))
      for (const TimelineMark &mark : row.marks)
        writeMark(mark, index);
    os << "</svg></div></div></div>\n";
    writeLegend();
  }

private:
  static size_t middleOf(size_t row) {
    return kAxisPixels + row * kRowPixels + kRowPixels / 2;
  }

  void writeAxis() {
    unsigned gap = steps > 40 ? 10 : 5;
    for (uint64_t step = alignTo(start, gap); step - start < steps;
         step += std::max(gap, steps / 100))
      os << formatv("<line class='tick' x1='{0}' x2='{0}' y2='100%'/><text "
                    "class='step' x='{0}' dx='3' y='13'>{1}</text>\n",
                    percent(double(step - start), steps), step);
  }

  /// Draws an arrow from the last signal of a phase to each wait for that phase
  /// in another row.
  void writeArrows(size_t number) {
    std::map<std::pair<StringRef, unsigned>, std::pair<unsigned, size_t>>
        lastSignals;
    for (auto [index, row] : enumerate(rows))
      for (const TimelineMark &mark : row.marks)
        if (mark.phase && mark.kind != TimelineMark::Wait) {
          auto &last = lastSignals[{mark.barrier, *mark.phase}];
          last = std::max(last, {mark.end, index});
        }
    for (auto [index, row] : enumerate(rows))
      for (const TimelineMark &mark : row.marks)
        if (auto signal = mark.phase && mark.kind == TimelineMark::Wait
                              ? lastSignals.find({mark.barrier, *mark.phase})
                              : lastSignals.end();
            signal != lastSignals.end() && signal->second.second != index) {
          auto [time, from] = signal->second;
          os << formatv(
              "<line class='arrow' x1='{0}' y1='{1}' x2='{2}' y2='{3}' "
              "marker-end='url(#tip{4})'/>\n",
              percent(time - 0.5, steps), middleOf(from),
              percent(mark.end - 0.5, steps),
              from < index ? middleOf(index) - 9 : middleOf(index) + 9, number);
        }
  }

  void writeMark(const TimelineMark &mark, size_t row) {
    StringRef color =
        mark.barrier.empty()
            ? "#b8bcc4"
            : colors
                  .try_emplace(familyOf(mark.barrier),
                               kColors[colors.size() % std::size(kColors)])
                  .first->second;
    unsigned height = mark.kind == TimelineMark::Wait ? 18 : 26;
    std::string phase =
        mark.phase ? "phase " + utostr(*mark.phase) + " of " : "";
    // Each mark is a nested <svg>, which clips a label that does not fit.
    os << formatv("<svg class='mark {0}' x='{1}' width='{2}' y='{3}' "
                  "height='{4}' style='--color:{5}'><title>{0}: {6}</title>"
                  "<rect width='100%' height='100%' rx='{7}'/><text x='50%' "
                  "y='50%'>{8}</text></svg>\n",
                  nameOf(mark.kind), percent(mark.begin, steps),
                  percent(mark.end - mark.begin, steps),
                  middleOf(row) - height / 2, height, color,
                  escaped(phase + mark.barrier +
                          (mark.barrier.empty() ? "" : ", ") + mark.text),
                  mark.kind == TimelineMark::Copy ? 13 : 2,
                  escaped(labelOf(mark)));
  }

  void writeLegend() {
    os << "<p class='legend'>";
    for (auto [family, color] : colors)
      os << formatv(
          "<span><i class='swatch' style='background:{0}'></i>{1}</span>\n",
          color, escaped(family));
    os << "<p><small>A hollow bar is a wait, a filled box is an arrival, and a "
          "rounded box is a copy. The label 2:57 means stage 2, phase 57. "
          "An arrow leads from the signal that completes a phase to a wait for "
          "that phase. "
          "Steps count these events, and do not measure time.</small>\n";
  }

  ArrayRef<TimelineLane> rows;
  unsigned start, steps = 1;
  bool hasFault = false;
  MapVector<StringRef, StringRef> colors;
  raw_ostream &os;
};

} // namespace

void html::writeTimeline(const SyncReport &sync, size_t number,
                         raw_ostream &os) {
  if (!sync.timeline.empty())
    Drawing(sync, os).write(number);
}
