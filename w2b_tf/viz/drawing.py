"""The viewer's 3D scene. Its few nodes are reused, so that a long run adds none."""

from typing import TYPE_CHECKING, Any

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.skeletons import Skeleton
from w2b_tf.viz.moments import LABELS, POINTS, Moment, above, colour, rgb, segments, tag

if TYPE_CHECKING:
    import viser

_UNTURNED = (1.0, 0.0, 0.0, 0.0)
_GAMMA = 2.2  # The page takes an array of colours for linear light, and would show it washed out.


class Drawing:
    """In the room's frame: level, with the floor at z = 0."""

    def __init__(
        self, scene: "viser.SceneApi", skeleton: Skeleton | None, label_skeleton: Skeleton | None
    ) -> None:
        self._scene, self._skeleton, self._label_skeleton = scene, skeleton, label_skeleton
        lines: dict[str, Any] = {"cell_color": (230,) * 3, "section_color": (190,) * 3}
        scene.add_grid("/floor", infinite_grid=True, fade_distance=16, shadow_opacity=0, **lines)
        scene.configure_default_lights(cast_shadow=False)
        # Hiding a layer leaves its nodes free to hide themselves while they are empty.
        self.layers = {
            name: scene.add_frame(f"/{name}", show_axes=False)
            for name in ("points", "people", "radius", "labels")
        }
        self._points = scene.add_point_cloud(
            "/points/all",
            np.zeros((0, 3)),
            rgb(POINTS),
            point_size=0.025,
            point_shape="circle",
            precision="float32",
        )
        ends = np.zeros((1, 2, 3))
        # A colour for each end from the start: lines that began with one colour turn white.
        self._bones = scene.add_line_segments("/people/bones", ends, ends, thickness=0.03)
        self._labels = scene.add_line_segments("/labels/bones", ends, rgb(LABELS), thickness=0.015)
        self._balls = scene.add_batched_meshes_simple(
            "/radius/balls",
            *_ball(),
            batched_wxyzs=np.array([_UNTURNED]),
            batched_positions=np.zeros((1, 3)),
            batched_scales=np.zeros(1),
            opacity=0.04,
            side="back",  # Only the far halves, so that nothing lies in front of the bones.
            lod="off",
        )
        self._tags: list[viser.LabelHandle] = []

    def add_radar(self, mounting: Mounting) -> None:
        corners = np.array([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1)]) * 0.06 + (0, 0.12, 0)
        horn = [*zip(corners, np.roll(corners, 1, axis=0), strict=True)]
        lines = mounting.to_room(np.array(horn + [(0 * corner, corner) for corner in corners]))
        stand = [[(0, 0, 0), (0, 0, mounting.height_m)]]
        self._scene.add_line_segments("/radar", np.concatenate([lines, stand]), (40, 40, 40))
        position = (0, 0, mounting.height_m + 0.14)
        self._scene.add_label("/radar/name", "radar", position=position, anchor="bottom-center")

    def draw(self, moment: Moment) -> None:
        self._points.points = moment.points[np.isfinite(moment.points).all(axis=1)]
        labels = segments(self._label_skeleton, moment.labels)
        self._labels.visible = bool(len(labels))
        if len(labels):
            self._labels.points = labels
        self._draw_bones(moment)
        self._draw_balls(moment)
        self._draw_tags(moment)

    def _draw_bones(self, moment: Moment) -> None:
        self._bones.visible = bool(moment.people)
        if moment.people:
            each = [(segments(self._skeleton, p.joints[None]), colour(p)) for p in moment.people]
            self._bones.points = np.concatenate([ends for ends, _ in each])
            colours = np.concatenate([np.broadcast_to(own, ends.shape) for ends, own in each])
            self._bones.colors = colours**_GAMMA

    def _draw_balls(self, moment: Moment) -> None:
        each = [(p.joints, p.radius, colour(p)) for p in moment.people if p.radius is not None]
        self._balls.visible = bool(each)
        if each:
            centres = np.concatenate([joints for joints, _, _ in each])
            self._balls.batched_positions = centres
            self._balls.batched_wxyzs = np.tile(_UNTURNED, (len(centres), 1))
            self._balls.batched_scales = np.concatenate([radius for _, radius, _ in each])
            colours = [np.broadcast_to(own, joints.shape) for joints, _, own in each]
            self._balls.batched_colors = np.concatenate(colours) ** _GAMMA

    def _draw_tags(self, moment: Moment) -> None:
        while len(self._tags) < len(moment.people):
            name = f"/people/tag{len(self._tags)}"
            self._tags.append(self._scene.add_label(name, "", anchor="bottom-center"))
        for node, person in zip(self._tags, moment.people, strict=False):
            node.text, node.position, node.visible = tag(person), above(person), True
        for node in self._tags[len(moment.people) :]:
            node.visible = False


def _ball() -> tuple[np.ndarray, np.ndarray]:
    """The corners and faces of a ball of radius 1."""
    import trimesh  # It comes with viser.

    ball = trimesh.creation.icosphere(subdivisions=2)
    return ball.vertices, ball.faces
