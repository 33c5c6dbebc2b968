"""Estimates what other policies would have earned on logged traffic."""

from upperhand.evaluation.log import EvaluationError, Log
from upperhand.evaluation.reading import fetch_log, read_log
from upperhand.evaluation.report import Evaluation, PolicyValue
from upperhand.evaluation.values import evaluate

__all__ = [
    "Evaluation",
    "EvaluationError",
    "Log",
    "PolicyValue",
    "evaluate",
    "fetch_log",
    "read_log",
]
