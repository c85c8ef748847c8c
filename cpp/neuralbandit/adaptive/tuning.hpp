// The constants of AdaptiveBandit that trade one kind of data against another. Sizes, memories and
// numerical guards stand with their code. The ablation in bench/ leaves a part out by building with
// a neutral value here. Variances are of log odds, and times are in rounds.
#pragma once

namespace neuralbandit::adaptive {

// The scales of time, in rounds, that memories and schedules are chosen from.
constexpr double kBriefTime = 100;    // a handful of clicks
constexpr double kShortTime = 2000;   // enough of them to know a rate
constexpr double kMediumTime = 8000;  // in which a network finds its features
constexpr double kLongTime = 30'000;  // and has refined them
constexpr double kLongestTime = 100'000;

// The share of their range by which rewards may come to exceed those seen so far.
constexpr double kRewardMargin = 0.25;
// How far sizes are expected to differ, against the chances of a response.
constexpr double kSizeEffects = 0.35;

// By which the network's weight, or a streak's, must stand out before it counts.
constexpr double kStandardErrors = 2;

// The level.
constexpr double kLevelVariance = 0.05;  // where it is expected to be back at a former value
constexpr double kLevelHazard = 1e-5;    // that it starts to move at another speed
constexpr double kTrustedRise = 2;       // over the usual rate; a daily peak stays near it
constexpr double kSilence = 30;          // rewards that fail to come before it is an outage

// The linear model's priors before any evidence. Each is for all the features of a round together.
constexpr double kInterceptVariance = 0.03;  // between arms
constexpr double kFeatureVariance = 0.07;    // between arms; wide for clicks, narrow for labels
constexpr double kSharedVariance = 1;        // of what features do to all arms alike
constexpr double kNameVariance = 0.8;        // and of other features beyond the joint ones
constexpr double kCrossVariance = 0.5;
constexpr double kCrossNarrowing = 1;        // the most, in its logarithm
constexpr double kNameCrossVariance = 0.05;  // few such crosses matter
constexpr double kPriorSpread = 1.5;         // of a feature's log variance about its family's
// Towards wider priors for arms: a narrow one stops the exploration that would show it to be wrong.
constexpr double kOnPlay = 0;
constexpr double kVagueVariance = 4;
constexpr double kMatureTilt = 0.5;
constexpr double kNoEffectChance = 0.5;
constexpr double kNewcomerDrift = 0.1;
// The evidence that a candidate must get in its life, over its prior's, for half its doubt to
// count.
constexpr double kSettlingInformation = 2;
constexpr double kSharedExploration = 0.3;

// A prior is refitted when its data have grown by this share, or after this many rounds.
constexpr double kRefitGrowth = 0.0625;
// A round that removes a smaller share of a forecast's variance is slight news.
constexpr double kSlightNews = 0.01;
// Once it has lost its say, it learns this share of the rounds on which its variance, over the
// rewards' dispersion, is below kIdleVariance.
constexpr double kIdleShare = 0.125;
constexpr double kIdleVariance = 0.15;

// The wandering of its weights.
constexpr double kLeastDrift = 2e-7;  // a round, as a share of a weight's prior variance
constexpr double kDriftStep = 1.5;    // in its logarithm, for each standard error of evidence

// The network's replays, in a round.
constexpr double kMaxReplays = 24;    // while data is scarce
constexpr double kMinReplays = 2;     // what speed allows
constexpr double kReplayScale = 800;  // between those, this over the root of the rounds
constexpr double kFullWeight = 0.65;  // the share of the blend at which it gets all of them

// Its steps.
constexpr double kNarrowRounds = 500;      // for which half of its units do as well as all
constexpr double kFirstRate = 0.002;       // low, which generalises best from a few rounds
constexpr double kPeakRate = 0.006;        // approached after kMediumTime
constexpr double kDecay = 0.04;            // of weights; it fades after kMediumTime
constexpr double kOverfittingDecay = 150;  // more, where the linear model forecasts noise better
constexpr double kAveragedShare = 0.04;  // of the steps so far, that the weights are averaged over
constexpr double kKnotStrength = 0.6;    // approached after kMediumTime of clear rewards

// The blend.
constexpr double kFirstNetworkShare = 0.6;  // two opinions in three are the network's
constexpr double kLeastWeight = 0.15;  // a smaller share is not worth the time that asking takes
constexpr double kBlendMemory = 0.3;  // of the rounds so far: the network starts worse than it ends
constexpr double kFamiliarReward = 4;      // that an arm earns before the network has half its say
constexpr double kFirstExclusiveOdds = 4;  // that head helps most at first, and if wrong soon shows
constexpr double kExclusiveBenefit = 0.007;  // lets it win ties, since it learns faster
constexpr double kRarityCost = 0.01;         // clicks are then rid of it in a few thousand rounds

// The explorer.
constexpr double kOptimism = 0.9;
constexpr double kMatureOptimism = 0.6;  // in deviations; less locks in more often
constexpr double kNeglect = 0.45;        // more, by the logarithm of a deviation over the least
constexpr double kAlikeShare = 0.25;
constexpr double kLeastNarrowing = 0.1;
constexpr double kCaution = 3;
constexpr double kLeastShare = 0.0002;    // of traffic, spread evenly over the candidates on offer
constexpr double kLoggingShare = 0.0008;  // more, for the sake of the logs, times the misses

// The change detector. A higher hazard notices sooner, and spends more traffic on looking.
constexpr double kSettledVariance = 0.01;
constexpr double kSwapHazard = 4e-6;  // that the arms swap their appeal
constexpr double kRiseHazard = 4e-5;  // that one becomes much better, over a reward's variance
constexpr double kFallHazard = 1e-8;  // or worse, in a play; low, since an outage begins just so
constexpr double kRise = 1.2;         // in log odds, at the least
constexpr double kFall = 6;           // in odds
constexpr double kProbing = 0.5;      // the share of traffic that a certain change would get
// Spread evenly while no rewards come: a swap that leaves the leaders nothing looks just so.
constexpr double kSilentShare = 0.03;
constexpr double kReturnProbes = 12;
constexpr double kAlarmOdds = 3000;
constexpr double kUndoEvidence = 12;  // in nats

}  // namespace neuralbandit::adaptive
