"""What an agent earned, for someone who is not an engineer. It knows nothing of stores."""

from neuralbandit._serving.report.outcomes import Counts, Outcomes
from neuralbandit._serving.report.report import Report, build

__all__ = ["Counts", "Outcomes", "Report", "build"]
