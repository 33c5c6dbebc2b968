"""The `contextual` policy, as plain Python that does no I/O.

It is a Gaussian process for each arm, with an upper confidence bound. In reading order:

    basis       the numbers from ../encoder.py become inputs that can express non-linear effects
    prior       how large each input's effect is likely to be, and how alike the arms are
    regression  the effects that the rewards suggest, and how uncertain they are
    history     the recent decisions to learn from
    trainer     keeps all that current, and makes a model
    model       what a worker needs to choose arms
"""
