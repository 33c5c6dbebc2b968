"""Where things are stored, and in what shape. docs/architecture.md describes the format.

Scripts read this module too, as `LAYOUT`: inlining.py says how. Times are Unix milliseconds.
"""

from upperhand.model.evidence import Loss, Pool
from upperhand.store.binary import Layout

FORMAT = 2

# The index has one hash tag, so that a script can change all of it on Redis Cluster.
CHANGED = "upperhand:{.index}:changed"  # experiments, scored by when they last changed
ALIASES = "upperhand:{.index}:aliases"

# The counters of an experiment. A later release may append to them.
HEAD = Layout(
    base="f8",  # decision numbers: the first since a reset,
    first="f8",  # the oldest that is kept,
    next="f8",  # and the next to be given
    decisions="f8",  # how many since a reset
    held_out="f8",  # how many of those were in the holdout
    last_at="f8",  # when the last was made
    outcomes="f8",  # how many rewards and other events have been counted
    rewards="f8",  # how many of those were of the reward
    period="f8",  # the newest period
    period_ends="f8",  # when it closes, or 0 if it has
    folded="f8",  # this period and those before it are in the archive
    dropped="f8",  # and these no longer have cells
    snapshot="f8",  # the backup that has left shadows
    snapshot_ends="f8",  # when its lease ends
)

CHUNK = 18  # decisions in a field of the log: they just fill one of the allocator's sizes
DECISION = Layout(
    time="u6",
    arm="u4",
    segment="u4",
    position="u1",  # 0 for a select, from 1 in a ranking, whose slots have consecutive numbers
    pool="u1",
    period="u4",
    probability="f8",  # NaN if it is not known
    nonce="u6",
    reward="f8",  # the total so far, held to the range; NaN until there is one
)
TICKET = Layout(arm="u4", number="u8", nonce="u6")  # a decision in a reply; number 0 for none

# What only some decisions have is attached: each kind has a field for each chunk of the log, with
# this header before each value. A ranking's attachments are on its first slot, but for events.
ATTACHMENT = Layout(slot="u1", length="u3")
USER_ID = "i"
PREVIOUS = "b"  # a REFERENCE to the same user's decision before this one
ELIGIBLE = "g"  # a REFERENCE to the eligible set, unless that was every enabled arm
EVENTS = "v"  # an EVENT for each that was counted
CONTEXT = "x"  # as store/contexts.py packs it
PERSONAL = USER_ID + PREVIOUS + CONTEXT  # erased with the user
ATTACHMENTS = PERSONAL + ELIGIBLE + EVENTS
EVENT = Layout(metric="u1", id="u6", value="f8")
REFERENCE = Layout(to="u6")

SHAPE, SHAPE_CHECKSUM_SIZE = (
    "k",
    3,
)  # a context's names are under this letter and their checksum
INLINE_SHAPE = Layout(length="u3")
REVISION = Layout(number="u6", time="u6", reward="f8")  # a new total, or NaN for an erased context
REVISION_QUEUE = Layout(first="u6", next="u6")

# Period 0 holds the totals, by pool and arm.
PERIOD = Layout(
    start="f8",  # when its first decision was made,
    last_at="f8",  # and its last
    first="f8",  # the number of its first decision
    enabled="u6",  # the id of the set of its enabled arms
    slice_size="u4",  # in decisions; 0 if it has no slices, and is weighted by probability instead
    buckets="u4",  # of cells
    size="u4",  # in cells
)
CELL_KEY = Layout(
    arm="u4",
    segment="u4",
    position="u1",
    pool="u1",
    metric="u1",
    slice="u1",  # a finer span of time within the period
    eligible="u6",  # the id of the eligible set, or 0 for every enabled arm
)
# `gain` sums the rewards less the default, and `squares` their squares. Metric 0 is the reward.
# A named metric's cell has no pulls of its own.
CELL_COUNTS = Layout(pulls="u6", rewards="u6", gain="f8", squares="f8")
CELL = Layout(**CELL_KEY.fields, **CELL_COUNTS.fields)
POLICY, HOLDOUT, RETURNING, HOLDOUT_RETURNING = Pool
# Among the totals, the pools after those count rewards that were lost, by cause.
LATE, OUT_OF_RANGE, CAPPED, REPEATED = (len(Pool) + cause for cause in Loss)
# A weighted period has up to four more cells beside each of the policy's. With w = 1 / probability
# and g a gain, they count these values as gains: w of each pull, w·g, w²·g, and w of each reward.
WEIGHTS, WEIGHTED_GAINS, TWICE_WEIGHTED_GAINS, REWARDED_WEIGHTS = range(8, 12)

# Maps from a digest to a time and a value: users, request ids and eligible sets.
MAP = Layout(buckets="f8", size="f8", oldest="f8", swept="f8", cursor="f8", oldest_seen="f8")
MAP_ENTRY = Layout(time="u6", length="u2")  # between the digest and the value
DIGEST_SIZE = 12
USER = Layout(
    number="u6",  # their latest decision from a select, or 0
    arm="u4",
    flags="u1",  # 1: in the holdout. 2: the arm was deferred, and is not counted yet
)
USER_DETAIL = Layout(  # follows USER if any of it is needed
    latest="u6",  # their latest decision of any kind, where PREVIOUS starts
    diverted_at="u6",  # since when a pause or pin has shown them another arm, or 0
    probability="f8",  # of a deferred arm
)
SET_BLOCK = Layout(block="u4", mask="u4")  # an eligible set: bit b stands for arm 32 * block + b

# A catalog's items have a row each, by id, and are not among the names and seats of listed arms.
CATALOG = Layout(  # its counters
    live="f8",  # items
    last_id="f8",
    changes="f8",  # the next number in the feed of items that were put or removed,
    updates="f8",  # in the feed of records,
    removals="f8",  # and in the queue of removed items
    freed="f8",  # the first of that queue that is still stored
    resets="f8",
    stale_from="f8",  # the decisions from before a reset that are still stored
    stale_past="f8",
    model="f8",  # a stamp, or 0 for none
    trained_on="f8",  # how many decisions and outcomes there were then
    trained_outcomes="f8",
)
ITEM = Layout(expires_at="f8", removed="u4", name_size="u2")  # `removed` is the removal's stamp
ITEM_CHANGE = Layout(item="u4", stamp="u4")
ITEM_RECORD = Layout(  # policies/catalog/items.py explains it
    item="u4",
    resets="u4",  # a record from before a reset is void
    pulls="f8",
    rewards="f8",
    gain="f8",
    squares="f8",
    faded_gain="f8",
    exposure="f8",
    at="f8",  # in seconds
)
ITEM_ROW, ITEM_COUNTS, ITEM_ID, CATALOG_MODEL = "I", "J", "N", "catalog_model"
LIVE_IDS, LIVE_PAGES, LIVE_PAGE = "L", "live", 256  # the live ids, in pages that span this many
ALL_ITEMS = 1  # the arm under which a catalog's totals are counted

MEMORY_PAGE = 32  # rows of a policy's table in one field
MEMORY = Layout(width="u2", header_rows="u2", seating="u6")  # the shape of a table by arm

NAMES_IN_A_FIELD = 256
ARM_NAMES, SEGMENT_NAMES = b"na", b"ns"


def key(name: str) -> str:
    """An experiment is one hash, so it moves, is evicted and is deleted whole."""
    return f"upperhand:{{{name}}}"  # nothing follows the tag, so no name reaches another key


def due(job: str) -> str:
    """The subjects of a background job, scored by when each is due."""
    return f"upperhand:{{.index}}:due:{job}"


def chunk_field(letter: str, chunk: int) -> bytes:
    """`d` holds decisions, and the other letters their attachments."""
    return letter.encode() + chunk.to_bytes(6, "little")


def numbered_field(prefix: bytes, number: int) -> bytes:
    return prefix + number.to_bytes(4, "little")
