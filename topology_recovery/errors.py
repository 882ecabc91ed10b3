"""The ways in which work stops short without a bug being at fault."""


class StudyError(Exception):
    """Something the user can fix. The message names the file, line or key, and the remedy."""


class PassingFault(StudyError):
    """It may be gone in a while, so the daemon tries again."""


class ModelUnavailable(PassingFault):
    """A model is gated, misnamed, or out of reach."""


class UnsuitedPrecision(StudyError):
    """A model cannot run in this numeric mode."""


class NotEnoughData(Exception):
    """The study cannot support an analysis. The message says what is missing and how much.

    The message reaches the public report, so counts of people in it go through
    `privacy.people`.
    """
