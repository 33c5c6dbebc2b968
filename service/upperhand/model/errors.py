"""Every way a call can fail: one table from stable code to HTTP status."""

from http import HTTPStatus

from msgspec import Struct

STATUS = {
    "invalid_json": 400,
    "invalid_request": 400,
    "reward_out_of_range": 400,
    "unknown_arm": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "unknown_decision": 404,
    "unknown_experiment": 404,
    "unknown_key": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "conflict": 409,
    "newer_format": 409,
    "no_arm_available": 409,
    "request_id_reused": 409,
    "decision_expired": 410,
    "precondition_failed": 412,
    "too_large": 413,
    "internal_error": 500,
    "unavailable": 503,
}


class Problem(Struct):
    """An error as RFC 9457 writes it. `code` is stable; `detail` names the cause and the mend."""

    status: int
    code: str
    title: str
    detail: str


class Refusal(Exception):
    """A call that cannot be carried out. `code` is a key of `STATUS`."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.problem = problem(code, detail)


def problem(code: str, detail: str) -> Problem:
    status = STATUS[code]
    return Problem(status, code, HTTPStatus(status).phrase, detail)


def unknown_experiment(name: str) -> Refusal:
    return Refusal(
        "unknown_experiment",
        f"There is no experiment {quoted(name)}. Create it with PUT /experiments/{{name}}.",
    )


def quoted(text: str) -> str:
    """Users' text for a message: escaped, and short whatever was sent."""
    return repr(text if len(text) <= 80 else text[:80] + "…")
