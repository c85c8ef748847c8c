"""Where an agent's events are kept. `store` states the contract, and `tables` keeps it in SQL."""
