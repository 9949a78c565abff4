"""The settings of a simulated radar."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting

if TYPE_CHECKING:
    from data_pipeline.captures.ti_cfg import TiConfig

_LEVEL = Mounting(height_m=0.95)
_POSITIVE = (
    *("frame_rate", "range_step_m", "max_range_m", "doppler_step_mps", "max_speed_mps"),
    *("max_points", "body_points", "noise"),
)


class Glint(NamedTuple):
    """How each part reflects, beside how it does for MARS's radar."""

    arms: float = 1.0
    legs: float = 1.0
    head: float = 1.0
    diffuse: float = 0.25  # The amplitude of skin that is turned away, beside skin square on.


@dataclass(frozen=True)
class Radar:
    """A single-chip TI radar. The defaults are fitted to that of MARS."""

    frame_rate: float = 10.0
    mounting: Mounting = _LEVEL
    range_step_m: float = 0.0292
    max_range_m: float = 7.5
    doppler_step_mps: float = 0.356
    max_speed_mps: float = 5.7  # Faster targets wrap round.
    has_elevation: bool = True
    clutter_removal: bool = True  # Whether what does not move is subtracted.
    max_points: int = 64
    body_points: float | None = None  # Thins the clouds to this mean a frame on the body.
    field_of_view_degrees: float = 60.0  # To either side, and up and down.
    elevation_beam_degrees: float = 30.0  # Where an echo has lost half its amplitude.
    elevation_bias: float = 0.05  # Added to the sine of elevation: MARS's points read high.
    gain: float = 3700.0  # The intensity of a square metre of skin, square on, at 1 m.
    noise: float = 1.8  # In units of intensity.
    ghost_strength: float = 0.027  # The usual share of an echo that returns by way of a wall.
    clutter_points: float = 0.8  # Mean a frame, from furniture and false alarms.
    selectivity: float = 0.0  # `body_points` keeps points at random (0), or the strongest (1).
    doppler_sign: int = 1  # 0 reports none, and -1 reports it reversed.
    peak_grouping: bool = False  # Keeps only the strongest of neighbouring Doppler cells.
    one_patch_a_cell: bool = False  # As with Capon's beamformer, patches do not interfere.
    elevation_scale: float = 1.0
    angle_noise: tuple[float, float] = (0.0, 0.0)  # More of it, in the sines across and up.
    wild_share: float = 0.0  # Of points, whose angles are far off.
    glint: Glint = Glint()  # noqa: RUF009
    bursts: float = 0.0  # The spread, in the logarithm, of a body's echo over a second or so.
    floor_ghosts: float = 0.0  # The share of the body's points that are seen under the floor too.
    fixtures: int = 0  # Fixed reflectors, some beside the person.

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            value = getattr(self, name)
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"A simulated radar's {name} must be positive, not {value}.")

    @classmethod
    def from_cfg(cls, config: "TiConfig") -> "Radar":
        """Takes the fields of the same name. What the `.cfg` leaves unsaid keeps its default."""
        shared = {name: value for name, value in vars(config).items() if hasattr(cls, name)}
        return cls(**{name: value for name, value in shared.items() if value is not None})

    @property
    def doppler_cells(self) -> int:
        return max(1, round(2 * self.max_speed_mps / self.doppler_step_mps))
