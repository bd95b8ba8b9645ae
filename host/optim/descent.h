// Line-search descent, by reverse communication: the caller evaluates the loss at trial(), and
// hands it to receive(). So several descents can share one pass over the data.
#pragma once

#include "host/optim/interfaces.h"
#include "host/optim/line_search.h"

namespace lrgpu {

class Descent {
 public:
  struct Loss {
    double value;
    double gradient_scale = 1;             // what trial_gradient() has to be multiplied by
    double epsilon = 0x1p-53;              // of the arithmetic that gave them
    const double* mean_squares = nullptr;  // of the columns, for Iterate::term_size. Null: 1
  };
  enum class Outcome {
    evaluated,  // the current point, for the first time or again
    moved,
    retry,  // there is a new trial point on the same line
    stuck,  // no point on the line is lower
  };

  Descent(const Vectors& vectors, Penalty penalty, SpaceVector start);

  const double* trial() const { return trial_.theta.get(); }
  double* trial_gradient() const { return trial_.gradient.get(); }
  // `rule` learns from the step. It may be null for Outcome::evaluated.
  Outcome receive(const Loss& loss, DirectionRule* rule);

  const Iterate& current() const { return current_; }
  // Of the latest step, estimated from its slopes where rounding hides it.
  double decrease() const { return decrease_; }
  bool decrease_is_visible() const { return visible_; }
  bool backtracked() const { return search_.backtracked(); }

  // These set direction(), and return the decrease that it promises.
  double find_direction(DirectionRule& rule);
  double set_direction(const double* direction);
  const double* direction() const { return direction_.get(); }
  // Each of these two sets trial(). The first returns false if no step leads downhill.
  bool start_search(double length = 1);
  void evaluate_again();

  // Neither needs a new evaluation. Under L1, an entry at zero may move if it has enough slope for
  // its column less `centres`, which are laid out like theta.
  void set_penalty(Penalty penalty);
  void set_centres(SpaceVector centres);

 private:
  Iterate make_iterate(SpaceVector theta) const;
  void find_steepest(Iterate& iterate) const;
  Sums penalise(Iterate& iterate, double scale, const double* mean_squares) const;
  bool set_trial();

  Vectors vectors_;
  Penalty penalty_;
  SpaceVector centres_, direction_;
  Iterate current_, trial_;
  LineSearch search_;
  bool searching_ = false, visible_ = false;
  double loss_ = 0;        // at the current point
  double unit_slope_ = 0;  // for a length of 1, without L1
  double slope_ = 0, decrease_ = 0;
};

}  // namespace lrgpu
