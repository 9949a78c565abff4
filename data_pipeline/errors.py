class InputError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the remedy."""
