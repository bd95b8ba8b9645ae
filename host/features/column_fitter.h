// Settles each column of a schema, once all its cells have been seen: its type, levels or mean.
#pragma once

#include <vector>

#include "host/features/expander.h"
#include "host/features/feature_fitter.h"
#include "host/features/roles.h"

namespace lrgpu {

// Returns where each column lies in the parsed rows. What cannot be settled goes to
// Parsed::undecided, and what was done, to its dataset's notes.
std::vector<ParsedColumn> fit_columns(Roles& roles, const InputInfo& info, const Plan& plan,
                                      Parsed& parsed);

}  // namespace lrgpu
