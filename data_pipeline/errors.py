class InputError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the remedy."""


class UnknownKindError(LookupError):
    """A stored file is sound, but holds a kind of thing that this program lacks the code for."""


def install_advice(error: ModuleNotFoundError) -> str:
    """One line that says what to install for a failed import."""
    module = (error.name or "a library").partition(".")[0]
    if module in ("av", "mediapipe"):
        return f"Labelling needs {module}. Run `pip install '.[label]'` in a checkout of w2b-tf."
    return (
        f"This needs {module}, which is not installed. Install the full toolkit: run "
        "`pip install .` in a checkout of w2b-tf."
    )
