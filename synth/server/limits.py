"""What the service takes, and the errors with which it refuses the rest."""

from synth.errors import InputError

UPLOAD_BYTES = 4 << 30
BODY_BYTES = 16 << 20
CALIBRATION_BYTES = 128 << 20
YAML_BYTES = 8 << 20
"""Of an uploaded rubric, taxonomy or other file of settings."""
NESTING = 64
STEPS = 32
NAMES = 1000
"""In one setting."""
JUDGED_ROWS, JUDGE_REQUESTS = 100, 256
"""In one request to POST /judge, and such requests at once."""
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
