"""The viewer's side panel: the timeline, who is there, and what to show."""

import html
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from w2b_tf.inference.person import Person
from w2b_tf.viz.moments import colour, printable
from w2b_tf.viz.timeline import Place, Timeline

if TYPE_CHECKING:
    import viser

_SPEEDS = {"0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0, "4x": 4.0}
_STEPS = {"Previous": -1, "Next": 1}


class Controls:
    """Its callbacks are coroutines, so they run in order and never in the midst of `update`."""

    def __init__(
        self,
        gui: "viser.GuiApi",
        title: str,
        timeline: Timeline,
        switches: Mapping[str, "viser.FrameHandle"],
    ) -> None:
        self._timeline = timeline
        gui.set_panel_label("w2b")
        gui.main_panel.dock_right()
        gui.add_html(_paragraph(f"<b>{html.escape(printable(title))}</b>"))
        # `Any`, because mypy takes the `value` of viser's handles to be read-only.
        self._play: Any = gui.add_checkbox("Live" if timeline.live else "Play", True)
        self._slider: Any = gui.add_slider("Timeline", 0, 1, 1, 0)
        steps = gui.add_button_group("Frame", list(_STEPS))
        self._speed = gui.add_dropdown(
            "Speed", list(_SPEEDS), initial_value="1x", visible=not timeline.live
        )
        for label, layer in switches.items():
            _add_switch(gui, label, layer)
        self._status = gui.add_html(_paragraph("Waiting for the first frame."))

        @self._play.on_update
        async def _(event: Any) -> None:
            if event.client_id is not None:  # Not our own `update`.
                timeline.playing = self._play.value

        @self._slider.on_update
        async def _(event: Any) -> None:
            if event.client_id is not None:
                timeline.go_to(int(self._slider.value))

        @steps.on_click
        async def _(event: Any) -> None:
            timeline.step(_STEPS[steps.value])

    @property
    def speed(self) -> float:
        return _SPEEDS[self._speed.value]

    def update(self, place: Place) -> None:
        self._slider.min, self._slider.max = place.first, max(place.last, place.first + 1)
        if self._play.value != self._timeline.playing:
            self._play.value = self._timeline.playing
            # The click that paused may have crossed an older position on its way to the page.
            # viser sends only changes, and of two only the last, so this repeats the position.
            self._slider.value = place.first + (place.position == place.first)
        self._slider.value = place.position
        moment = place.moment
        lines = [moment.caption, *map(_describe, moment.people)]
        self._status.content = _paragraph("<br>".join(lines))


def _add_switch(gui: "viser.GuiApi", label: str, layer: "viser.FrameHandle") -> None:
    switch = gui.add_checkbox(label, True)

    @switch.on_update
    async def _(event: Any) -> None:
        layer.visible = switch.value


def _describe(person: Person) -> str:
    code = bytes((255 * colour(person)).astype(np.uint8)).hex()
    radius = "" if person.radius is None else f", mean radius {100 * person.radius.mean():.0f} cm"
    doing = f"{person.state}, {person.posture}, {person.speed_mps:.1f} m/s"
    return f'<span style="color:#{code}">&#9632;</span> Person {person.id}: {doing}{radius}'


def _paragraph(markup: str) -> str:
    return f'<p style="margin:.5em .9em;font-size:.85em;overflow-wrap:anywhere">{markup}</p>'
