"""The serving agent. Its rules are one state machine in the core; this carries its events.

`agent` is the public face, over a `driver`. The `inline` driver runs the `learner` inside each
call, in memory or with a journal. A worker in a `cluster` posts its calls to a shared store
instead, from which the same learner is fed. `stores` keep the events.
"""
