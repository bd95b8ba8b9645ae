// Every tuned constant of the solver, with its reason. None of them bears on what `converged`
// proves: a poor value costs time. Costs of the hardware are in host/backend/costs.h.
#pragma once

namespace lrgpu::tuning {

// Stopping

constexpr double kDefaultTolerance = 1e-8;
constexpr double kDefaultIterations = 10'000;
// A duality gap has to prove this many times the tolerance. It is the documented meaning.
constexpr double kProofAllowance = 100;
// Where Newton steps cost next to nothing, fits go on to this gap: nine digits of each coefficient.
constexpr double kFinestAim = 1e-20;
// Under L1 a proof needs the right support, and one that fails costs more than the steps to this.
constexpr double kL1AimShare = 0.25;
// The objective itself has no more digits than this.
constexpr double kFinestTolerance = 1e-16;
// Steps that neither lower the objective visibly nor halve the gap, before a fit counts as stalled:
// with an exact Hessian, and without.
constexpr double kNewtonPatience = 4;
constexpr double kPatience = 20;
// Newton's method moves a row that lies far out by one unit of margin a step, and exp(-745) is
// zero.
constexpr double kMostOutlierSteps = 750;
// Failed proofs in a row, with no remedy left and no better bound, before `precision_limit`.
constexpr double kMostFutileProofs = 3;

// The duality gap

// A float64 sum is taken to be this exact. Pairwise sums do better, but sums in a few parts do not.
constexpr double kFloat64SumError = 1e-14;
// With no penalty and no whole factor, conjugate gradients must come down to that error. On aliased
// columns they diverge short of it, so there it is taken to be this.
constexpr double kIterativeSumError = 1e-12;
// A gradient's rounding error, in standard deviations of a random walk of rounded terms.
constexpr double kNoiseDeviations = 4;
// Moves of the dual point in one proof. An exact factor gains four digits or more with each.
constexpr double kMostProofRounds = 6;
// Conjugate-gradient steps in a first proof, beyond half the iterations so far. Each failure
// doubles them.
constexpr double kLeastProofSteps = 30;

// Precision

// Up to this many products a pass, float64 costs under a millisecond, and nothing is sampled.
constexpr double kSmallProducts = 1e6;
// Float32 is left when its rounding would take this share of the gap aimed at,
constexpr double kMostRoundingShare = 0.1;
// or would show in this digit of the objective,
constexpr double kObjectiveDigits = 3e-8;
// or when the aim is below this.
constexpr double kFinestFloat32Aim = 1e-12;
// A Gram matrix with a unit diagonal is off by about this much in norm, and is damped by as much.
constexpr double kFloat32GramError = 1e-6;
constexpr double kFloat64GramError = 1e-13;
// An eigenvalue under this many times the damping is measured again, in its own direction.
constexpr double kFlatEigenvalue = 20;
// That takes a line in one pass for each. With more of them, a float64 Gram matrix is cheaper.
constexpr double kMostFloat32FlatDirections = 8;
constexpr double kMostFlatDirections = 32;
// Below these, rounding in the direction itself accounts for the curvature.
constexpr double kLeastFloat32Curvature = 1e-8;
constexpr double kLeastCurvature = 1e-21;
// Where columns are aliased, this much damping keeps rounding from growing into long, idle steps.
constexpr double kSingularDamping = 1e-8;

// Samples

// A sample of r rows a column gives a Hessian that shrinks the gap about r-fold a pass.
constexpr double kRowsPerColumn = 40;
constexpr double kFewestRowsPerColumn = 8;
constexpr double kFewestRowsPerClass = 100;
constexpr double kSmallestSample = 2000;
// With fewer, the rare levels of a table are fitted so badly that it takes two more passes.
constexpr double kRowsForRareLevels = 16'000;
// The first sample is at least this share of the rows, and each further one this share of the last.
constexpr double kFirstSampleShare = 1.0 / 16;
constexpr double kNextSampleShare = 1.0 / 8;
constexpr double kPilotRows = 4096;
// A sample whose pass takes fewer latencies than this needs no smaller one to start from.
constexpr double kLeastSampleLatencies = 4;
// A sample is fitted to this share of the error that sampling leaves anyway.
constexpr double kSampleToleranceShare = 0.2;
// It may be separable where the data is not, so it has a ridge of this many rows, in standard
// units.
constexpr double kSampleRidge = 0.01;
// Classes that barely overlap need a weaker one. It shrinks by this, while it is this share of the
// loss.
constexpr double kRidgeShrink = 20;
constexpr double kMostRidgeShare = 0.05;

// The preconditioner's size. Budgets are in passes.

// A whole factor leaves about five passes, where a partial one leaves 30 to 500.
constexpr double kCompleteBudget = 64;
// Principal directions spare most of the hundreds. Leading columns spared a third of 40 on text,
// and a twentieth of 60 on categories, so they have to be nearly free until a fit proves slow.
constexpr double kDirectionsBudget = 80;
constexpr double kColumnsBudget = 24;
// Coupling the classes of a whole factor saves softmax about five passes.
constexpr double kCouplingBudget = 4;
// What a fit is expected to take, for those budgets.
constexpr double kExpectedBuilds = 5;
constexpr double kExpectedSteps = 40;
// A fit that will run this long is in trouble, and its allowance grows with the fourth power.
constexpr double kSlowFitSteps = 100;
// Each class's block is estimated from at most this many rows a column, drawn by their curvature.
constexpr double kThinnedRowsPerColumn = 12;
constexpr double kLeastThinnedColumns = 48;
// A factor may take half the matrix's memory, or this much.
constexpr double kFactorBytes = 320e6;
// At the start, a partial one takes as much as the model, an eighth of the matrix, or this much.
constexpr double kPartialFactorBytes = 16e6;
// Principal directions come from this many rows a direction: for a block, and for a diagonal.
constexpr double kBlockBasisRows = 4;
constexpr double kDiagonalBasisRows = 10;
// A diagonal needs them nearly uncorrelated, which takes this many subspace iterations.
constexpr double kDiagonalBasisIterations = 3;
// The share of a column's variance that is expected to lie outside them. It sets the columns'
// scales.
constexpr double kResidualVariance = 0.03;
// Under L1, a step by the diagonal moves a margin by about this much at most. Without that, a rare
// word of a rare class moves it by the inverse of the class's share.
constexpr double kMostDiagonalMove = 4;

// The preconditioner's schedule

// It stands until the loss has changed by this much: an exact one, and one that is rough anyway.
constexpr double kExactDrift = 0.05;
constexpr double kRoughDrift = 0.15;
// Past this many steps, that is reason enough whatever it costs.
constexpr double kStaleSteps = 8;
// A good Hessian cuts each decrease to a fortieth of the one before, so this much is slow.
constexpr double kSlowRate = 0.1;

// L-BFGS keeps as many pairs as it can work through in this share of a pass.
constexpr double kHistoryShare = 0.5;
constexpr double kShortestHistory = 5;
constexpr double kLongestHistory = 30;
// Under L1, every coordinate step works through them.
constexpr double kProximalHistory = 10;

// Working sets

// A Gram matrix costs the square of the set's size, so sets stay close to the support. The first
// has this share of the columns.
constexpr double kFirstWorkingSetShare = 1.0 / 16;
// Later ones add to the support at least this many columns, and at most this share of it, or this
// many for each column that wants to enter.
constexpr double kSmallestWorkingSet = 128;
constexpr double kWorkingSetGrowth = 0.7;
constexpr double kColumnsPerViolator = 4;
// Columns whose slope is within this share of their penalty are likely to enter, and are included.
constexpr double kNearlyActive = 0.8;
// While columns are missing, a set is solved to this share of what they would gain.
constexpr double kWorkingSetToleranceShare = 0.03;

// Aliasing and separation

// A combination of columns vanishes if its root mean square is under this share of its terms':
// for float32 storage, for float64, and whatever the storage, of its centred terms'. R's is 1e-11.
constexpr double kFloat32Aliased = 1.2e-7;
constexpr double kFloat64Aliased = 4e-13;
constexpr double kCentredAliased = 3e-11;
// Below this eigenvalue in the samples' Hessians, ridge included, some columns may be aliased.
constexpr double kSuspectEigenvalue = 1e-3;
// A direction's entries count from this share of the largest. A row may then lose by this share of
// its own terms, and of the largest gain, and the direction still separates.
constexpr double kLeastSeparatingShare = 1e-8;
constexpr double kSeparationSlack = 1e-7;
// From a cold start, a row with a column to itself moves by 1 / its class's share. That could take
// it where no curvature is left to show that it is separated, so early steps move margins by this
// at most.
constexpr double kLongestEarlyMove = 8;
// A class with no weight stays this far behind the others: a probability of 4e-18.
constexpr double kEmptyClassMargin = 40;

// Paths

// Cross-validation fits close rivals to this gap, so that the stopping rule does not choose among
// them.
constexpr double kTieAim = 1e-15;
// Folds share their passes while one's vectors have up to this many values.
constexpr double kMostSharedParameters = 1 << 19;

}  // namespace lrgpu::tuning
