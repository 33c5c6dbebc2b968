"""What lua/serve.lua is told to do for one call."""

from msgspec import Struct

from upperhand.model.calls import Reason
from upperhand.model.errors import Problem, problem
from upperhand.store.aliases import Person
from upperhand.store.compiled import Compiled

_DIGESTS = 2**72
NOTHING_LEFT = problem(
    "no_arm_available", "No arm is left to serve. Add some, or loosen `filter` and `exclude`."
)


class Identity(Struct, omit_defaults=True, gc=False):
    """One of a person's ids."""

    digest: bytes
    held: bool = False


class Range(Struct, gc=False):
    min: float
    max: float
    default: float


class Command(Struct, omit_defaults=True, gc=False):
    """Arms and segments go by id, but for `eligible`. A field at its default is nil in Lua."""

    step: str = "select"
    problem: Problem | None = None  # the answer, if the script replies "refused"
    request: bytes | None = None  # digests of the request id and of the whole call
    body: bytes | None = None

    user: str | None = None
    digest: bytes | None = None  # of the user, or of the user that they are an alias of
    held: bool = False  # in the holdout
    identities: list[Identity] | None = None  # all their ids, if there are several

    eligible: list[int] | None = None  # seats; None for all enabled arms
    eligible_set: int = 0  # the id of that set
    segment: int = 0
    control: int = 0  # for a held user, if it can be shown
    reason: Reason | None = None  # with `arms`: the answer, where nothing is to be decided
    arms: list[int] | None = None
    count: int = 0  # of a ranking's slots, or of the selects in a run
    chosen: list[int] | None = None  # by slot: the arms that a model chose, and their chances
    chances: list[float] | None = None
    exposures: list[float] | None = None  # in a catalog, what each slot adds to its item's record
    single: bool = False  # a select from a catalog, which is a ranking of one but for its position
    context: int = 0  # where it and its shape are among the values sent beside the commands
    shape: int = 0

    number: int | None = None  # with `arm` and `nonce`: what a decision id held
    arm: int = 0
    nonce: int | None = None
    item: str | None = None  # by user, the slot's item in a catalog; elsewhere `arm` names it
    value: float | None = None
    metric: int = 0  # 0 for the reward
    range: Range | None = None  # of a named metric
    event: int = 0  # the digest of the event id; 0 for none
    age: int = 0  # of the outcome, in milliseconds
    tracked: bool = False


class RewardCommand(Command):
    """The script knows it by its `value`, which spares it reading a step."""

    step: str = "reward"


class Sender(Struct, gc=False):
    """What a command depends on besides its call and its experiment."""

    browser: bool
    people: dict[str, Person]  # by id, those of this round's users who have aliases


def refusal(code: str, detail: str) -> Command:
    return Command("refuse", problem=problem(code, detail))


def identify(command: Command, compiled: Compiled, user: str, ids: list[str] | None) -> None:
    """`ids` are all of the user's, the one that stands first, if they have several."""
    share = compiled.definition.holdout
    command.digest = digest = compiled.digest((ids[0] if ids else user).encode())
    command.held = share > 0 and int.from_bytes(digest) / _DIGESTS < share
    if ids:
        digests = [compiled.digest(each.encode()) for each in ids]
        command.identities = [Identity(d, int.from_bytes(d) / _DIGESTS < share) for d in digests]
