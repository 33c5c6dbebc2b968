"""An experiment's results, as `upperhand show` prints them."""

from upperhand.cli.terminal import figure, say, say_table
from upperhand.model.results import ArmResult, Estimate, MetricArm, Results

_COMPARED = ["mean", "95% interval", "against the control"]


def say_results(results: Results) -> None:
    header = ["arm", "status", "pulls", "share", "rewards", *_COMPARED, "chance best"]
    _say_filled(header, [_arm_row(arm, results.control) for arm in results.arms])
    metrics = [
        [metric.event, arm.name + " (tripped)" * arm.tripped, *_compared(arm)]
        for metric in results.metrics
        for arm in metric.arms
    ]
    if metrics:
        say("")
        _say_filled(["metric", "arm", *_COMPARED], metrics)
    say("", results.verdict.summary, *results.verdict.advice)
    if results.gain:
        say(f"Earned beyond the control, in all: {_estimate(results.gain)}")
    if results.holdout and results.holdout.lift:
        each = "slot" if results.catalog else "decision"
        say(f"Lift a {each} over the holdout: {_estimate(results.holdout.lift)}")
    if personal := results.personalisation:
        rival = f"the best single arm, “{personal.best_single_arm}”"
        say(f"Lift a decision over {rival}: {_estimate(personal.lift)}")


def _say_filled(header: list[str], rows: list[list[str]]) -> None:
    """Leaves out the columns that no row fills, such as the comparisons of a catalog."""
    filled = [at for at in range(len(header)) if not rows or any(row[at] for row in rows)]
    say_table([header[at] for at in filled], [[row[at] for at in filled] for row in rows], left=2)


def _arm_row(arm: ArmResult, control: str) -> list[str]:
    status = arm.status.replace("_", " ") + ", control" * (arm.name == control)
    counts = [f"{arm.pulls:,}", f"{arm.share:.1%}", f"{arm.rewards:,}"]
    # A guess is never certain, so it is not rounded to 0% or 100%.
    guess = "" if arm.chance_best is None else f"{min(max(arm.chance_best, 0.01), 0.99):.0%}"
    return [arm.name, status, *counts, *_compared(arm), guess]


def _compared(arm: ArmResult | MetricArm) -> list[str]:
    return [
        "" if arm.mean is None else figure(arm.mean),
        " to ".join(map(figure, arm.interval or ())),
        _estimate(arm.difference) if arm.difference else "",
    ]


def _estimate(value: Estimate) -> str:
    sign = "+" * (value.estimate > 0)
    return f"{sign}{figure(value.estimate)} ({figure(value.low)} to {figure(value.high)})"
