// Every constant of AdaptiveBandit that was tuned on data. Sizes and numerical guards stand with
// their code. The ablation in bench/ leaves a part out by building with a neutral value here.
// Variances are of log odds, and times are in rounds.
#pragma once

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

// The level.
constexpr double kLevelHazard = 1e-5;   // that it starts to move at another speed
constexpr double kUsualRewards = 4000;  // that its usual value remembers: more than a wave of bots
constexpr double kTrustedRise = 2;      // over the usual rate; a daily peak stays near it
constexpr double kSilence = 30;         // rewards that fail to come before it is an outage

// The linear model.
constexpr double kInterceptVariance = 0.1;  // between arms, before any evidence
constexpr double kFeatureVariance = 0.3;    // likewise, of all the features of a round together
constexpr double kDescriptionVariance = 0.3;
constexpr double kCrossVariance = 0.1;
constexpr double kSharedVariance = 2;  // of what a round's features do to all arms alike
constexpr double kPriorSpread = 1.5;   // of a feature's log variance about its kind's
constexpr double kKindSpread = 1.5;    // of a kind's log variance about the values above
constexpr double kLeastDrift = 2e-7;   // a round, as a share of a weight's prior variance
constexpr double kDriftStep = 1.5;     // in its logarithm, for each standard error of evidence
constexpr double kDriftMemory = 20000;
constexpr double kDriftLeak = 1;

// The network.
constexpr double kFirstWidth = 256;
constexpr double kSecondWidth = 128;
constexpr double kMaxReplays = 24;    // a round, while data is scarce
constexpr double kMinReplays = 2;     // what speed allows
constexpr double kReplayScale = 800;  // between those, this over the root of the rounds
constexpr double kIdleReplays = 0.2;  // the share of them that it gets while it has no say
constexpr double kIdleRounds = 3000;
constexpr double kLeastNews = 0.15;  // the share of them that the rarest clicks get
constexpr double kEvenReplay = 0.5;  // in mean errors: added to a round's, for its chance of replay
constexpr double kFirstRate = 0.002;  // low, which generalises best from a few rounds
constexpr double kPeakRate = 0.006;   // approached after kRiseRounds
constexpr double kRiseRounds = 8000;
constexpr double kFallRounds = 30000;  // after which the rate falls with the root of the rounds
constexpr double kDecay = 0.07;        // of weights; it fades as rounds add up
constexpr double kDecayRounds = 10000;
constexpr double kOverfittingDecay = 150;  // more, where the linear model forecasts noise better
constexpr double kAveragedShare = 0.05;  // of the steps so far, that the weights are averaged over
constexpr double kKnotStrength = 0.6;    // fine detail overfits a few rounds, so it fades in
constexpr double kKnotRounds = 20000;

// The blend.
constexpr double kFirstNetworkShare = 0.6;
constexpr double kBlendPrior = 4;
constexpr double kBlendMemory = 0.3;       // as a share of the rounds so far
constexpr double kFamiliarReward = 5;      // that an arm earns before the network has half its say
constexpr double kFirstExclusiveOdds = 4;  // that head helps most at first, and if wrong soon shows
constexpr double kExclusiveBenefit = 0.007;  // lets it win ties, since it learns faster
constexpr double kStreakErrors = 2;          // standard errors before streaks count
constexpr double kNetworkDoubt = 0;
constexpr double kDisagreement = 0;

// The explorer.
constexpr double kOptimism = 1.5;      // in standard deviations
constexpr double kTemperature = 0.05;  // likewise
constexpr double kLeastShare = 0.002;  // of traffic, spread evenly over the arms on offer

// The change detector.
constexpr double kShuffleHazard = 2e-6;  // that the arms swap their appeal
constexpr double kRiseHazard = 2e-6;     // that one of them becomes much better
constexpr double kRise = 1.2;            // by this much, in log odds
constexpr double kProbing = 0.3;         // the share of traffic that a certain change would get
constexpr double kAlarmOdds = 3000;
constexpr double kUndoEvidence = 12;  // in nats

}  // namespace adaptive
NEURALBANDIT_END
