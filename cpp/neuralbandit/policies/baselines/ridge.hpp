// Online ridge regression of one arm's reward, with the uncertainty of each prediction.
//
// With A = ridge·I + Σ x xᵀ and b = Σ reward·x, it keeps a square root S of the inverse
// (A⁻¹ = S Sᵀ, Potter's form) and z = Sᵀ b. Updating A⁻¹ itself would be a little faster, but
// beside a feature such as a Unix time it loses every digit and its variances go negative. Here a
// variance is a sum of squares, and an update can only shrink S.
#pragma once

#include <Eigen/Core>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/context.hpp"

namespace neuralbandit {

class Ridge {
public:
    struct Prediction {
        double mean;       // xᵀ A⁻¹ b
        double deviation;  // √(xᵀ A⁻¹ x)
    };

    // `bias` appends a feature that is always 1.
    Ridge(int n_features, bool bias, double ridge);
    static double bytes(int n_features);

    // Costs the number of features times the number that are set.
    Prediction predict(const Context& context);
    void update(const Context& context, double reward);
    // Leaves the regression that the same rounds would have given, had this feature always been 0.
    void forget_feature(int index, double ridge);

    void transfer(Archive& archive);

private:
    void project(const Context& context);

    int size_;
    bool bias_;
    // Rows are padded with zeros to whole blocks.
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> root_;  // S
    Eigen::RowVectorXd targets_;                                                   // z
    Eigen::RowVectorXd projection_;  // Sᵀ x, for the latest context
};

}  // namespace neuralbandit
