"""An agent that many processes share through a store.

Each process is a `worker`: it chooses from a snapshot, and posts what happens to the `mailbox`. Its
`follower` loads new snapshots, and contends for the `lease`. The holder of that runs the `feeder`,
which feeds the mailbox to the learner, and has the `publisher` publish snapshots.
"""
