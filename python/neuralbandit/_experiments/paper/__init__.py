"""The paper's three experiments, its five figures and its claims."""
