class InputError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the remedy."""


class UnknownKindError(LookupError):
    """A stored file is sound, but holds a kind of thing that this program lacks the code for."""


# What single formats need and the edge install leaves out: the package of each module.
_FORMAT_LIBRARIES = {
    "PIL": "pillow",
    "dpkt": "dpkt",
    "h5py": "h5py",
    "pycocotools": "pycocotools",
    "rosbags": "rosbags",
    "scipy": "scipy",
}


def install_advice(error: ModuleNotFoundError) -> str:
    """One line that says what to install for a failed import."""
    module = (error.name or "a library").partition(".")[0]
    full = "install the full toolkit with `pip install .` in the folder of w2b-tf"
    if package := _FORMAT_LIBRARIES.get(module):
        return f"This needs {package}. Run `pip install {package}`, or {full}."
    return f"This needs {module}, which is not installed. To get it, {full}."
