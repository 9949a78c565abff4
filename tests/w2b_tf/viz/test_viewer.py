import socket
from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.mounting import Mounting
from data_pipeline.skeletons import H36M_17, MARS_19
from tests.support.posed import frame, person, pose
from w2b_tf.viz.moments import Clip, Moment
from w2b_tf.viz.viewer import Viewer

viser = pytest.importorskip("viser", reason="needs the extra `view`")

from websockets.exceptions import ConnectionClosed  # noqa: E402

from tests.support.page import opened  # noqa: E402

WALL = Mounting(2, 20)
PAIR = [person(4), person(9, "held", at=(1.5, 3, 0))]
CLIP = Clip("walk", [Moment.of(frame(i), PAIR[: i % 3]) for i in range(3000)], MARS_19)


def test_live_frames_reach_the_page_levelled_and_nothing_reaches_standard_output(capfd):
    with Viewer(MARS_19, WALL, port=0) as viewer, opened(viewer.url) as page:
        viewer.show(frame(1, [(0, 1, 0, 7, 7), (np.nan, 0, 0, 0, 0)]), PAIR)
        page.wait_for("Frame 101")
        things = page.things
        tilt = np.radians(20)
        ahead = 0, np.cos(tilt), 2 - np.sin(tilt)
        assert things["/points/all"]["points"] == pytest.approx(ahead, abs=1e-6)
        joints = WALL.to_room(np.array([p.joints for p in PAIR]))
        bones = joints[:, np.array(MARS_19.bones)].ravel()
        assert things["/people/bones"]["points"] == pytest.approx(bones, abs=1e-5)
        balls = things["/radius/balls"]
        assert balls["batched_positions"] == pytest.approx(joints.ravel(), abs=1e-5)
        assert balls["batched_scales"] == pytest.approx(np.tile(PAIR[0].radius, 2))
        assert [things[f"/people/tag{i}"]["text"] for i in (0, 1)] == ["4", "9 held"]

        viewer.show(frame(2), [])
        page.wait_for("Frame 102")
        for name in ("/people/bones", "/radius/balls", "/people/tag0", "/people/tag1"):
            assert not things[name]["visible"]
    assert capfd.readouterr().out == ""


def test_the_controls_move_along_the_timeline_and_hide_layers():
    with Viewer.of_clip(CLIP, port=0) as viewer, opened(viewer.url) as page:
        page.wait_for("Frame")
        page.set("Timeline", 2817)
        page.wait_until(lambda: not page.control("Play")["value"])
        page.wait_for("Frame 2917")
        assert page.control("Timeline")["value"] == 2817
        page.set("Frame", "Previous")
        page.wait_for("Frame 2916")
        assert page.control("Timeline")["value"] == 2816
        page.set("90% radius", False)
        page.wait_until(lambda: not page.things["/radius"]["visible"])
        page.set("Play", True)
        page.wait_until(lambda: "Frame 2916" not in page.markup)


def test_labels_keep_their_own_skeleton_and_lose_only_unknown_bones():
    labels = pose(H36M_17)[None]
    labels[0, H36M_17.joints.index("left_wrist")] = np.nan
    clip = Clip("a", [Moment.of(frame(0), PAIR, labels)], MARS_19, H36M_17)
    with Viewer.of_clip(clip, port=0) as viewer, opened(viewer.url) as page:
        page.wait_for("Frame")
        drawn = page.things["/labels/bones"]["points"].reshape(-1, 2, 3)
    assert len(drawn) == len(H36M_17.bones) - 1
    assert drawn[..., 2].min() == pytest.approx(0, abs=0.01)  # The floor is put under the feet.


def test_the_floor_does_not_move_under_a_floating_skeleton():
    floating = person(1, at=(0, 2, 3))
    for mounting, expected in ((None, Mounting(0.95)), (WALL, WALL)):
        moment = Moment.of(frame(0), [floating._replace(mounting=mounting)])
        assert Clip("a", [moment], MARS_19).guessed_mounting == expected


def test_a_live_page_follows_the_estimate_of_the_mounting():
    with Viewer(MARS_19, port=0) as viewer, opened(viewer.url) as page:
        viewer.show(frame(1, [(0, 1, 0, 7, 7)]), [PAIR[0]._replace(mounting=Mounting(1.6))])
        page.wait_for("Frame 101")
        assert page.things["/points/all"]["points"] == pytest.approx((0, 1, 1.6))


def test_a_name_stays_text():
    clip = replace(CLIP, title="<b>Tom & Jo</b>\udcff")
    with Viewer.of_clip(clip, port=0) as viewer, opened(viewer.url) as page:
        page.wait_for("&lt;b&gt;Tom &amp; Jo&lt;/b&gt;?")


def test_it_keeps_to_this_computer(monkeypatch):
    tunnels = []
    monkeypatch.setattr(viser._viser, "ViserTunnel", lambda *where: tunnels.append(where))
    with Viewer.of_clip(CLIP, port=0) as viewer:
        assert viewer.url.startswith("http://127.0.0.1:")
        with opened(viewer.url) as page:
            page.send("ShareUrlRequest")
            page.wait_for("Frame")
        with pytest.raises(ConnectionClosed), opened(viewer.url, "http://localhost.test") as page:
            page.wait_until(lambda: page.things)
    assert not tunnels


def test_a_port_in_use_is_passed_over_and_its_own_is_freed():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with Viewer(MARS_19, port=port) as viewer:
            used = int(viewer.url.rpartition(":")[2])
    assert used > port
    socket.create_server(("127.0.0.1", used)).close()
