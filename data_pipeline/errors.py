class InputError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the remedy."""


class UnknownKindError(LookupError):
    """A stored file is sound, but holds a kind of thing that this program lacks the code for."""
