"""The bodies of the OpenFeature Remote Evaluation Protocol (OFREP). A flag is an experiment."""

from typing import Annotated, Any, Generic, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from upperhand.model.calls import Decision, Eligible, Item, Reason, Segment, Select
from upperhand.model.definition import NO_PAYLOAD
from upperhand.model.errors import Problem, Refusal
from upperhand.model.features import Features, check_features, is_tags_or_embedding
from upperhand.model.ids import as_text
from upperhand.model.parsing import parse
from upperhand.model.text import MAX_TEXT, TEXT_PATTERN, Text

FlagReason = Literal["SPLIT", "STATIC", "UNKNOWN"]
ErrorCode = Literal[
    "PARSE_ERROR", "TARGETING_KEY_MISSING", "INVALID_CONTEXT", "FLAG_NOT_FOUND", "GENERAL"
]
# Web SDKs start with an empty one until the user is known.
_TargetingKey = Annotated[str, Meta(max_length=MAX_TEXT, pattern=TEXT_PATTERN)]

# A pause is not DISABLED, since it still says which arm to show.
_REASONS: dict[Reason, FlagReason] = {
    "preview": "STATIC",
    "paused": "STATIC",
    "pinned": "STATIC",
    "fallback": "UNKNOWN",
}
_ERRORS: dict[str, tuple[int, ErrorCode]] = {
    "invalid_json": (400, "PARSE_ERROR"),
    "invalid_request": (400, "INVALID_CONTEXT"),
    "no_arm_available": (400, "INVALID_CONTEXT"),
    "unknown_arm": (400, "INVALID_CONTEXT"),
    "unknown_experiment": (404, "FLAG_NOT_FOUND"),
}


class Context(Struct, gc=False):
    """`targetingKey` is the user id. The rest are as in /select, and other keys are its context."""

    targeting_key: _TargetingKey | int | None = msgspec.field(default=None, name="targetingKey")
    segment: Segment = None
    eligible: Eligible | None = None
    preview: bool | Text | None = None

    def __post_init__(self) -> None:
        self.targeting_key = as_text("targetingKey", self.targeting_key) or None

    def select(
        self, experiment: str, preview: bool | str | None, context: Features | None = None
    ) -> Select:
        user = self.targeting_key
        return Select(experiment, user, None, self.eligible, self.segment, preview, False, context)


class FlagRequest(Struct, gc=False):
    context: Context | None = None


class _AnyContext(Struct):
    context: dict[str, Any] | None = None


def features_in(body: bytes) -> Features:
    """The keys of a request's context that mean nothing else.

    OpenFeature allows structures, so {"user": {"plan": "pro"}} gives "user.plan", and a list that
    is neither tags nor an embedding is left out.
    """
    context = parse(body, _AnyContext).context or {}
    pending = [item for item in context.items() if item[0] not in Context.__struct_encode_fields__]
    features = {}
    for name, value in pending:
        if isinstance(value, dict) and len(name) < MAX_TEXT:
            pending += [(f"{name}.{key}", inner) for key, inner in value.items()]
        elif not isinstance(value, list) or is_tags_or_embedding(value):
            features[name] = value
    try:
        check_features("context", features)
    except ValueError as error:
        raise Refusal("invalid_request", f"{error}.") from None
    return features


class FlagMetadata(Struct, gc=False):
    """As /select gives them. `decision_id` is absent when nothing was counted."""

    reason: Reason
    decision_id: str | UnsetType = UNSET


class Flag(Struct, gc=False):
    """`variant` is the arm. `value` is its payload, or else its name."""

    key: str
    value: Raw
    variant: str
    reason: FlagReason
    metadata: FlagMetadata


class FlagFailure(Struct, rename="camel"):
    """`key` is absent when a whole bulk evaluation failed."""

    error_code: ErrorCode
    error_details: str
    key: str | UnsetType = UNSET


class Flags(Struct, Generic[Item]):
    """One flag or failure for each experiment that the key may use."""

    flags: list[Item]


def flag(decision: Decision) -> Flag:
    value = decision.payload
    return Flag(
        decision.experiment,
        Raw(msgspec.json.encode(decision.arm)) if value == NO_PAYLOAD else value,
        decision.arm,
        _REASONS.get(decision.reason, "SPLIT"),
        FlagMetadata(decision.reason, decision.decision_id or UNSET),
    )


def failure(cause: Problem, key: str | UnsetType = UNSET) -> tuple[FlagFailure, int]:
    """The body and its HTTP status."""
    status, code = _ERRORS.get(cause.code, (cause.status, "GENERAL"))
    return FlagFailure(code, cause.detail, key), status
