"""The .cfg files that come with w2b, and which of them suits a board."""

from pathlib import Path
from typing import NamedTuple

from data_pipeline.errors import InputError

FOLDER = Path(__file__).parent / "cfg"
# These files only turn the two features off, which firmware that lacks them has no need of.
NEWER_COMMANDS = ("bpmCfg", "calibData")


class Identity(NamedTuple):
    """What a board says that it is. It tells the firmware, and not the antennas."""

    platform: str | None = None
    sdk: tuple[int, int] | None = None
    is_tracker: bool = False  # 3D People Tracking, which takes one configuration for each reset.

    def __str__(self) -> str:
        sdk = f" (SDK {self.sdk[0]}.{self.sdk[1]})" if self.sdk else ""
        name = f"{self.platform}{sdk}{' with 3D People Tracking' * self.is_tracker}"
        return name if self.platform else "a board that does not say what it is"

    @property
    def is_low_power(self) -> bool:
        return "wrl" in (self.platform or "").casefold()


class Preset(NamedTuple):
    platforms: tuple[str, ...]  # What firmware that runs on this board calls itself.
    sdks: tuple[tuple[int, int], ...]


_SDK3 = ((3, 4), (3, 5), (3, 6))
PRESETS = {
    "iwr6843isk": Preset(("xwr68xx", "xwr64xx"), _SDK3),
    "iwr6843aop": Preset(("xwr68xx", "xwr64xx", "xwr68xx_aop"), _SDK3),
    "iwr6843ods": Preset(("xwr68xx", "xwr64xx", "xwr68xx_aop"), _SDK3),
    "iwr1843": Preset(("xwr18xx",), _SDK3),
    "iwr1443": Preset(("xwr14xx",), ((2, 1),)),
    "iwrl6432": Preset(("xwrl6432",), ((5, 3), (5, 4), (5, 5))),
    "iwrl6844": Preset(("xwrl684x", "xwrl6844"), ((6, 0), (6, 1))),
}


def path_of(name: str, is_tracker: bool = False) -> Path:
    return FOLDER / f"{name}{'_tracking' * is_tracker}.cfg"


def choose(identity: Identity, port: str, named: str | None = None) -> str:
    """The user's choice unless the board contradicts it. Otherwise it has to be certain."""
    platform = (identity.platform or "").casefold()
    possible = [n for n, preset in PRESETS.items() if not platform or platform in preset.platforms]
    if named and named not in possible:
        raise InputError(f"{port}: is {identity}, which --board {named} is not for. Leave it out.")
    # The out-of-box demo has its antennas built in, and older builds all gave this one name.
    is_for_isk = platform == "xwr68xx" and identity.sdk in _SDK3 and not identity.is_tracker
    if is_for_isk and named and named != "iwr6843isk":
        raise InputError(
            f"{port}: has the firmware for the ISK's antennas, which gives wrong angles on an "
            f"{named}. Flash the one that {path_of(named).name} names, or 3D People Tracking."
        )
    if named:
        return named
    if not possible:
        raise InputError(f"{port}: is {identity}, for which w2b has no .cfg. Give one with --cfg.")
    name, *others = possible
    if others:
        raise InputError(
            f"{port}: is {identity}, which could be several boards, and the wrong one's antennas "
            f"give wrong angles. Say which it is with --board {' or '.join(possible)}, or give "
            "--cfg. The answer is remembered for a board that has a USB serial number."
        )
    if identity.sdk not in PRESETS[name].sdks:
        major, minor = PRESETS[name].sdks[-1]
        raise InputError(
            f"{port}: is {identity}, and w2b's .cfg is for the out-of-box demo of SDK "
            f"{major}.{minor}. Flash that, give your own --cfg, or try ours with --board {name}."
        )
    return name
