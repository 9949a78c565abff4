"""The life of one thing that may be a person: when it is seen, held and gone."""

from dataclasses import dataclass

from data_pipeline.tracking.evidence import BODY_POINTS, RIVAL_SHARE, Evidence, Sums
from data_pipeline.tracking.motion import Motion

HELD_AFTER_S = 0.5
HOLD_S = 600.0  # By default, of someone who keeps still.
UNSURE_S = 10.0  # The longest hold of what may be a ghost, or a walker who was lost.
LEAVING_S = 2.0  # The hold of someone lost while walking, and the shortest of any.
HOLD_EARNED = 3.0  # Seconds more for each second tracked, so that a mistake does not linger.
LEADING_S, RIVAL_S = 1.0, 5.0  # So long as the strongest person, or beside them, proves a person.
SETTLED_S = 2.5  # Nobody takes this long to turn round.


@dataclass(eq=False, slots=True)
class Target:
    motion: Motion
    evidence: Evidence
    id: int | None = None  # Given at confirmation.
    unseen_s: float = 0.0
    vouched: bool = False  # Whether the radar's own tracker has someone here now.
    _convincing_s: float = 0.0  # In all, as are the next two.
    _leading_s: float = 0.0
    _rival_s: float = 0.0
    _doubted_s: float = 0.0  # Seen, but like a ghost, since it was last convincing.
    _crowded_s: float = 0.0  # On top of someone confirmed earlier.
    _absent_s: float = 0.0  # Neither seen nor vouched for.
    _leaving: bool = False
    _alone: bool = True

    @property
    def held(self) -> bool:
        return self.unseen_s > HELD_AFTER_S

    @property
    def settled(self) -> bool:
        return self.motion.stayed_s > SETTLED_S

    @property
    def _proven(self) -> bool:
        return self._leading_s > LEADING_S or self._rival_s > RIVAL_S

    def is_gone(self, hold_s: float) -> bool:
        if self.id is None:
            return self.evidence.recent < 0.3  # What one point leaves after about half a second.
        earned_s = min(UNSURE_S, LEAVING_S + HOLD_EARNED * self._convincing_s)
        stays = self._proven and self.settled
        if self._crowded_s > LEAVING_S or (self._doubted_s > earned_s and not stays):
            return True
        if self._leaving and not self.settled:
            return self.unseen_s > LEAVING_S
        if stays or (self._proven and self._alone):
            return self._absent_s > hold_s
        return self._absent_s > min(UNSURE_S if self._alone else earned_s, hold_s)

    def predict(self, elapsed_s: float, recent: float, lasting: float) -> None:
        was_held = self.held
        self.evidence.fade(elapsed_s, recent, lasting)
        self.motion.predict(min(elapsed_s, max(HELD_AFTER_S - self.unseen_s, 0)))
        self.unseen_s += elapsed_s
        self._absent_s = 0.0 if self.vouched else self._absent_s + elapsed_s
        if self.held and not was_held:
            self.motion.stop()
            if self.id is not None:
                self.evidence.forget_recent()

    def update(self, sums: Sums, elapsed_s: float, noise: float) -> None:
        self.evidence.add(sums)
        # A stray point must neither move a person nor keep one alive.
        if sums.points > 0.1 and (self.id is None or self.evidence.is_seen(noise)):
            mean = complex(sums.x, sums.y) / sums.points
            self.motion.correct(
                mean, sums.points, min(elapsed_s, HELD_AFTER_S), self.evidence.age_s
            )
            if not self._leaving or self.evidence.recent > BODY_POINTS:
                self._leaving = self.motion.is_under_way(self.evidence.doppler)
            self.unseen_s = self._absent_s = 0.0

    def review(
        self, elapsed_s: float, ghostly: bool, crowded: bool, share: float, alone: bool
    ) -> None:
        """Keeps the clocks that prove a confirmed person, or end one who should not have been.

        `share` is their points beside those of the strongest person.
        """
        self._crowded_s = self._crowded_s + elapsed_s if crowded else 0.0
        if self.held:
            return
        seen_s, self._alone = min(elapsed_s, HELD_AFTER_S), alone
        self._leading_s += seen_s * (share >= 1)
        self._rival_s += seen_s * (share > RIVAL_SHARE and not ghostly)
        if ghostly:
            self._doubted_s += seen_s
        else:
            self._convincing_s += seen_s
            self._doubted_s = 0.0

    def resume_as(self, found: "Target") -> None:
        """This person, who was lost, has turned up as that candidate."""
        self.motion, self.evidence = found.motion, found.evidence
        self.unseen_s = self._absent_s = 0.0
