"""What the service takes, and the errors with which it refuses the rest."""

from synth.errors import InputError

UPLOAD_BYTES = 4 << 30
BODY_BYTES = 16 << 20
NESTING = 64
STEPS = 32
JUDGED_ROWS = 100
QUEUED_JOBS = 100


class Refusal(InputError):
    """Bad input with an HTTP status of its own. Any other `InputError` is a 422."""

    status = 422


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """The request is fine, but not while things stand as they do."""

    status = 409


class TooLarge(Refusal):
    status = 413


class TooMany(Refusal):
    status = 429
