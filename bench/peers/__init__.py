"""What the suites compare with: Vowpal Wabbit, LinUCB, and the search for their best settings."""
