"""Vowpal Wabbit and LinUCB, playing the visits that `upperhand simulate --labelled` plays.

Vowpal Wabbit is no dependency of the project. Install it beside it:

    pip install --target /tmp/rivals vowpalwabbit && export PYTHONPATH=/tmp/rivals

Both rivals are given numbers standardised over the whole run, which no live service could do.
"""

import numpy as np

# The best of eleven settings tried, which also took in epsilon-greedy and bagging.
VW_SETTINGS = ("--squarecb --gamma_scale 1000", "--squarecb --gamma_scale 100")
VW_FOR_SURE_REWARDS = (
    *VW_SETTINGS,
    "--squarecb --gamma_scale 10",
    "--squarecb --gamma_scale 100 -l 0.2",
)
VW_FOR_RARE_REWARDS = (VW_SETTINGS[0], "--squarecb --gamma_scale 1000 -l 0.05")
LINUCB_BONUSES = (0.1, 0.25, 1.0)


def standardised(contexts):
    """By visitor, a column for each number and for each text value."""
    columns = []
    for name in contexts[0]:
        values = [context[name] for context in contexts]
        if all(isinstance(value, int | float) for value in values):
            numbers = np.array(values, float)
            columns.append((numbers - numbers.mean()) / (numbers.std() or 1))
        else:
            texts = np.array(values, str)
            columns += [texts == text for text in np.unique(texts)]
    return np.column_stack(columns).astype(float)


def workspace(settings, seed=0):
    import vowpalwabbit

    return vowpalwabbit.Workspace(f"--cb_explore_adf -q UA --quiet --random_seed {seed} {settings}")


def shared_line(row):
    return "shared |U " + " ".join(f"f{at}:{value:.4g}" for at, value in enumerate(row) if value)


def play_vw(visits, settings, delay=0, seed=0):
    """The arm, from 1, that each visitor gets."""
    count, learner = visits.rates.shape[1], workspace(settings, seed)
    actions = [f"|A a{arm}" for arm in range(count)]
    lines = [shared_line(row) for row in standardised(visits.contexts).tolist()]
    draws, made = np.random.default_rng(seed).random(len(lines)), []
    for step, line in enumerate(lines):
        chances = np.array(learner.predict([line, *actions]))
        arm = int(np.searchsorted(chances.cumsum(), draws[step] * chances.sum(), "right"))
        made.append((arm, chances[arm]))
        if (due := step - delay) >= 0:
            arm, chance = made[due]
            labelled = actions.copy()
            labelled[arm] = f"0:{-visits.rewards(due, arm + 1)}:{chance} {actions[arm]}"
            learner.learn([lines[due], *labelled])
    learner.finish()
    return np.array([arm + 1 for arm, _ in made])


def play_linucb(visits, bonus, delay=0, seed=0):
    """Disjoint LinUCB (Li, Chu, Langford and Schapire, 2010)."""
    rows = standardised(visits.contexts)
    rows = np.column_stack([np.ones(len(rows)), rows])
    count, width = visits.rates.shape[1], rows.shape[1]
    inverses, moments = np.tile(np.eye(width), (count, 1, 1)), np.zeros((count, width))
    tie_breaks = np.random.default_rng(seed).random((len(rows), count)) * 1e-9
    arms = np.zeros(len(rows), int)
    for step, row in enumerate(rows):
        solved = inverses @ row
        scores = (solved * moments).sum(axis=1) + bonus * np.sqrt(solved @ row)
        arms[step] = (scores + tie_breaks[step]).argmax()
        if (due := step - delay) >= 0:
            arm, seen = arms[due], rows[due]
            along = inverses[arm] @ seen
            inverses[arm] -= np.outer(along, along) / (1 + along @ seen)
            moments[arm] += visits.rewards(due, arm + 1) * seen
    return arms + 1
