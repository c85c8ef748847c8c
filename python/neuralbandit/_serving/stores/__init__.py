"""An agent's facts and checkpoints as tables, the same in a journal and in a shared store."""
