"""Other systems' logs, as `Decisions`. Each reader also says how it read, and what it left out."""
