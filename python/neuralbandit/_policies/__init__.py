"""The policy interface, and the Python face of the policies in the core."""
