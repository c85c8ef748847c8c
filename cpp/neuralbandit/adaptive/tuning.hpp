// The constants of AdaptiveBandit that trade one kind of data against another. Sizes, memories and
// numerical guards stand with their code. The ablation in bench/ leaves a part out by building with
// a neutral value here. Variances are of log odds, and times are in rounds.
#pragma once

namespace neuralbandit::adaptive {

// The scales of time that memories and schedules are chosen from.
constexpr double kBriefTime = 100;        // a handful of clicks
constexpr double kShortTime = 1500;       // enough of them to know a rate
constexpr double kMediumTime = 8000;      // in which a network finds its features
constexpr double kLongTime = 30'000;      // and has refined them
constexpr double kLongestTime = 100'000;  // in which rare clicks tell close arms apart

// The reward.
constexpr double kRewardMargin = 0.25;  // of the range so far, so that a new record needs no refit
constexpr double kSizeEffects = 0.06;   // on features' variances: they move log sizes little
constexpr double kSizeVariance = 0.03;  // between arms, which differ more, as when they are prices
constexpr double kTailShare = 0.6;      // of both, for what the tail adds

// The baseline.
constexpr double kBaselineRounds = 3;  // for each term of a round, that its prior is worth at least
constexpr double kUnevenNoise = 1.25;  // its mean over its geometric mean; luck gives about 1.1

// The level.
constexpr double kLevelVariance = 0.05;  // it comes back to within a quarter of a former value
constexpr double kLevelHazard = 4e-6;    // of a new speed; low, so that it stands still when it can
constexpr double kTrustedRise = 2;       // over the usual rate; a daily peak stays near it
constexpr double kSilence = 30;          // so many missing responses are no chance, but an outage
constexpr double kDelaysToSettle = 50;   // mean delays, by which even the slow responses are seen

// The linear model's priors before any evidence. Each is for all the features of a round together.
constexpr double kInterceptVariance = 0.08;  // between arms, which in real trials differ little
constexpr double kFeatureVariance = 0.7;     // shared and own; wide for clicks, narrow for labels
constexpr double kUselessOdds = 0.4;     // that no feature has any effect, as is common in real use
constexpr double kWholeSplitOdds = 2.5;  // that all of an effect, or none, is the arms' own
constexpr double kKinship = 9;  // in nats: the most that the first features say of the later ones
constexpr double kDescriptionVariance = 1;   // candidates may differ severalfold by description
constexpr double kNameVariance = 0.5;        // and somewhat less by name
constexpr double kCrossVariance = 0.4;       // tastes matter less than what all visitors like
constexpr double kCrossNarrowing = 0.4;      // the most, in its logarithm: a mean field understates
constexpr double kNameCrossVariance = 0.05;  // few crosses with a name matter
constexpr double kPriorSpread = 1.5;         // of log variances, since a few features do the most
constexpr double kVagueVariance = 4;         // of what is unknown: a rate of 1% is not far out
constexpr double kNewcomerDrift = 0.04;      // of a name's variance, so the latest names count most

// Its cost.
constexpr double kRefitGrowth = 0.0625;  // less new data than this hardly moves a prior
constexpr double kSlightNews = 0.01;  // of a forecast's variance; less can wait for the next refit
constexpr double kIdleShare = 0.125;  // of its work, with which a model without weight keeps up
constexpr double kIdleVariance = 0.15;  // above which it learns every round, for exploration's sake

// The wandering of its weights.
constexpr double kLeastDrift = 6e-8;  // of a prior variance, a round: a steady world hardly pays
constexpr double kDriftStep = 1.1;    // in its logarithm, for each standard error of evidence

// The network's replays, in a round.
constexpr double kMaxReplays = 24;    // while data is scarce
constexpr double kMinReplays = 2;     // what speed allows
constexpr double kReplayScale = 800;  // between those, this over the root of the rounds
constexpr double kFullWeight = 0.65;  // the blend weight at which it gets all of them, as at first

// Its steps.
constexpr double kNarrowRounds = 500;      // for which half of its units do as well as all
constexpr double kFirstRate = 0.002;       // low, which generalises best from a few rounds
constexpr double kPeakRate = 0.006;        // approached after kMediumTime
constexpr double kDecay = 0.04;            // of weights; it fades after kMediumTime
constexpr double kOverfittingDecay = 150;  // more, where the linear model forecasts noise better
constexpr double kSmoothing = 0.33;        // of a miss, in the softmax; less leaves arms buried
constexpr double kAveragedShare = 0.04;  // of the steps so far, that the weights are averaged over
constexpr double kKnotStrength = 0.6;    // approached after kMediumTime of clear rewards

// The blend.
constexpr double kStandardErrors = 1.5;  // before the network or a streak counts
constexpr double kLeastWeight = 0.15;    // a smaller one is not worth the time that asking takes
constexpr double kBlendMemory = 0.3;  // of the rounds so far: the network starts worse than it ends
constexpr double kFamiliarReward = 4;  // that an arm earns before the network has half its weight
constexpr double kFirstExclusiveOdds = 4;  // that head helps most at first, and if wrong soon shows
constexpr double kExclusiveBenefit = 0.007;  // lets it win ties, since it learns faster
constexpr double kRarityCost = 0.01;         // clicks are then rid of it in a few thousand rounds

// The explorer.
constexpr double kOptimism = 1.15;  // in deviations; less locks onto a wrong arm
constexpr double kNeglect = 0.7;    // more for an arm that is seldom played, or bad luck buries it
constexpr double kSettlingInformation = 3;  // over its prior's; with less, trying a name is in vain
constexpr double kSharedExploration = 0.55;  // of shared weights' variance, as all teach them
constexpr double kLeastNarrowing = 0.1;  // so that near ties are split, and not broken by rounding
constexpr double kCaution = 3;          // in deviations, against an arm that a good log passed over
constexpr double kLeastShare = 0.0002;  // of traffic, spread evenly, so that no probability is 0
constexpr double kLoggingShare = 0.0008;  // more, for the sake of the logs, times the misses

// The change detector. A higher hazard notices sooner, and spends more traffic on looking.
constexpr double kSwapHazard = 1e-5;  // that the arms swap their appeal
constexpr double kRiseHazard = 8e-6;  // that one becomes much better, over a reward's variance
constexpr double kFallHazard = 1e-7;  // or worse, in a play; low, since an outage begins just so
constexpr double kRise = 1.2;     // in log odds; smaller rises are left to the wandering weights
constexpr double kFall = 6;       // in odds, and likewise
constexpr double kProbing = 0.5;  // of traffic, for a certain change: a comparison needs both sides
constexpr double kSilentShare = 0.03;  // spread in an outage, which may be a swap
constexpr double kReturnProbes = 24;   // plays of a failed arm, each time its absence grows by e
constexpr double kAlarmOdds = 3000;    // so that a steady stream hardly ever raises an alarm
constexpr double kUndoEvidence = 4.5;  // in nats, from as far below 0: odds of 8,000 to 1

}  // namespace neuralbandit::adaptive
