"""What all suites share: finding and running them, timing, results, and the docs' figures."""
