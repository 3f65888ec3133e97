"""The pure core: no I/O, no clock and no randomness of its own.

`decide.decide` says what a record needs next and `apply.apply` folds in what came of it. One engine serves instances
and bindings. `intents` holds what users may ask for, and `relist` the far smaller life of a broker.
"""
