"""An agent that many processes share through a store.

Each process is a `worker`: it chooses from a snapshot, and posts what happens to the `inbox`. Its
`follower` loads new snapshots, and contends for the `lease`. The holder of that runs the `learner`,
which turns the inbox into the same events that a journal holds, and publishes snapshots.
"""
