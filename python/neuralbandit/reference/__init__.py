"""NeuralBandit1, 2 and 3 in plain NumPy, to read beside the paper and to check the core against.

They take the same arguments as the core's policies (`threads` has no effect), but draw other
random numbers from the same seed.
"""

from neuralbandit.reference._policies import NeuralBandit1, NeuralBandit2, NeuralBandit3

__all__ = ["NeuralBandit1", "NeuralBandit2", "NeuralBandit3"]

for _policy in (NeuralBandit1, NeuralBandit2, NeuralBandit3):
    _policy.__module__ = __name__  # the name that pickles use
