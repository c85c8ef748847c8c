"""What an agent earned, for someone who is not an engineer. It knows nothing of stores."""

from neuralbandit._report.outcomes import Counts, Outcomes
from neuralbandit._report.report import Report, build

__all__ = ["Counts", "Outcomes", "Report", "build"]
