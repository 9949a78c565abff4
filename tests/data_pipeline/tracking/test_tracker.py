import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.records import TI_CHANNELS, XYZ
from data_pipeline.tracking.target import HOLD_S, LEAVING_S
from data_pipeline.tracking.tracker import REACH_M, Tracker, near

NOTHING = np.zeros((0, 5), np.float32)
either_radar = pytest.mark.parametrize("channels", [TI_CHANNELS, XYZ], ids=["doppler", "xyz"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cloud(xyz, doppler):
    return np.column_stack([xyz, np.broadcast_to(doppler, len(xyz)), np.ones(len(xyz))]).astype(
        np.float32
    )


def body(rng, x, y, count=20, z=0.0):
    return cloud(rng.normal((x, y, z), (0.15, 0.1, 0.35), (count, 3)), rng.normal(0, 0.5, count))


def alarms(rng, mean):
    count = rng.poisson(mean)
    return cloud(rng.uniform((-3, 0.3, -1.5), (3, 5, 1.5), (count, 3)), rng.normal(0, 1, count))


def furniture(rng):
    """Three cupboards of ten reflectors each, and some single reflectors."""
    cupboards = np.repeat([(-2, 3.5, 0), (2, 4, 0), (0.5, 5, 0)], 10, axis=0)
    singles = rng.uniform((-3, 0.5, -1), (3, 5, 1), (10, 3))
    return np.concatenate([rng.normal(cupboards, (0.2, 0.1, 0.4)), singles])


def fixed(rng, places, share=0.8, jitter_m=0.03):
    seen = places[rng.uniform(size=len(places)) < share]
    return cloud(rng.normal(seen, jitter_m), 0)


def play(scene, seconds, rate=10, channels=TI_CHANNELS, hold_s=HOLD_S):
    """The tracks at each time, given a function from time to a list of clouds."""
    tracker = Tracker(channels, hold_s)
    return {
        t: tracker.step(np.concatenate([NOTHING, *scene(t)])[:, : len(channels)], t)
        for t in (np.arange(round(seconds * rate)) / rate).tolist()
    }


def assert_follows(played, paths, after_s, within_m=0.3):
    """From `after_s` on, there is one track on each path, always with the same id."""
    starts = np.array([path(after_s) for path in paths])
    order = [np.linalg.norm(starts - t.centre, axis=1).argmin() for t in played[after_s]]
    assert sorted(order) == list(range(len(paths)))
    for t, tracks in played.items():
        if t >= after_s:
            assert [track.id for track in tracks] == list(range(len(paths))), t
            for track, i in zip(tracks, order, strict=True):
                assert np.linalg.norm(track.centre - paths[i](t)) < within_m, t


def circle(t):
    return 1.5 * np.sin(t / 1.5), 3 + 1.5 * np.cos(t / 1.5)


@pytest.mark.parametrize(("rate", "count"), [(5, 20), (10, 20), (30, 20), (10, 3), (30, 3)])
def test_a_walker_keeps_one_id(rng, rate, count):
    played = play(lambda t: [body(rng, *circle(t), count), alarms(rng, 1)], 10, rate)
    assert_follows(played, [circle], 1)


def test_a_walker_who_turns_back_is_followed(rng):
    def path(t):
        return 0, 3 + 1.5 * np.sin(t)

    assert_follows(play(lambda t: [body(rng, *path(t))], 12), [path], 1, within_m=0.4)


@either_radar
def test_a_walker_is_found_among_furniture(rng, channels):
    places = furniture(rng)
    played = play(lambda t: [body(rng, *circle(t)), fixed(rng, places)], 12, channels=channels)
    assert_follows(played, [circle], 2)


def test_someone_exercising_on_the_spot_is_found_without_doppler(rng):
    played = play(lambda t: [body(rng, 0, 2, round(20 + 15 * np.sin(3 * t)))], 10, channels=XYZ)
    assert_follows(played, [lambda t: (0, 2)], 2)


def test_a_hold_ends_although_furniture_is_beside_it(rng):
    chair = rng.normal((0.3, 2, 0), (0.1, 0.1, 0.3), (10, 3))
    played = play(lambda t: [fixed(rng, chair), body(rng, 0, 2, 20 * (t < 4))], 16, hold_s=10)
    assert [track.state for track in played[6]] == ["held"]
    assert played[15.5] == []


def test_a_person_is_found_in_a_dense_room(rng):
    def scene(t):
        walls = rng.uniform((-3, 0.5, -1), (3, 6, 1.5), (5000, 3))
        walls[:2000, 2], walls[2000:3500, 1] = -1, 6
        walls[3500:, 0] = rng.choice((-3, 3), 1500)
        return [cloud(walls, 0), body(rng, *circle(t), 850)]

    assert_follows(play(scene, 4), [circle], 1)


def test_someone_leads_from_the_first_frame_and_is_soon_confirmed(rng):
    tracker = Tracker(TI_CHANNELS)
    assert tracker.lead is None
    assert tracker.step(np.concatenate([body(rng, -2, 4, 4), body(rng, 1, 2)]), 0) == []
    assert tracker.lead == pytest.approx((1, 2), abs=0.2)
    tracker.step(body(rng, 1, 2), 0.1)
    (track,) = tracker.step(body(rng, 1, 2), 0.2)
    assert np.array_equal(tracker.lead, track.centre)


def test_people_whose_paths_cross_keep_their_ids(rng):
    paths = [lambda t: (t - 3, 3), lambda t: (3 - t, 3.3)]
    played = play(lambda t: [body(rng, *path(t)) for path in paths], 6)
    assert_follows(played, paths, 1)


def test_a_fainter_person_behind_another_is_found(rng):
    played = play(lambda t: [body(rng, 0, 2, 30), body(rng, 0, 3.5, 8)], 4)
    assert_follows(played, [lambda t: (0, 2), lambda t: (0, 3.5)], 1)


def test_a_newcomer_is_confirmed_within_a_second(rng):
    played = play(lambda t: [body(rng, 0, 2), body(rng, 2, 3, 20 * (t >= 5))], 7)
    assert len(played[4.9]) == 1
    assert_follows(played, [lambda t: (0, 2), lambda t: (2, 3)], 6)


@pytest.mark.parametrize(
    "extra",
    [
        lambda rng, t: body(rng, 0, 3.3, 8 * (t % 2 > 1)),
        lambda rng, t: body(rng, 2, 1, 12, z=2.3),
        lambda rng, t: body(rng, 0.8, 2, 12 * (t % 2 > 1)),
    ],
    ids=["echo", "side lobe", "arm"],
)
def test_ghosts_and_arms_are_not_people(rng, extra):
    played = play(lambda t: [body(rng, 0, 2, 30), extra(rng, t)], 10)
    assert_follows(played, [lambda t: (0, 2)], 1)


def test_a_ghost_taken_for_a_person_does_not_last(rng):
    played = play(
        lambda t: [body(rng, 0, 2, 30), body(rng, 0, 3.5, 6 * (t % 2 < 0.6 or t < 0.8))], 10
    )
    assert len(played[1]) == 2
    assert_follows(played, [lambda t: (0, 2)], 7)


def test_someone_still_is_held_and_keeps_their_id(rng):
    played = play(lambda t: [body(rng, 0, 2, 20 * (not 4 <= t < 12)), alarms(rng, 3)], 14)
    assert_follows(played, [lambda t: (0, 2)], 1)
    assert [played[t][0].state for t in (3, 5, 11, 13)] == ["tracked", "held", "held", "tracked"]


@pytest.mark.parametrize("hold_s", [10, HOLD_S])
def test_a_hold_ends_on_time_and_the_id_is_not_reused(rng, hold_s):
    def scene(t):
        return [body(rng, 0, 2, 20 * (not 4 < t < hold_s + 6))]

    played = play(scene, hold_s + 8, rate=4, hold_s=hold_s)
    assert [track.state for track in played[4 + hold_s - 0.5]] == ["held"]
    assert played[4 + hold_s + 0.5] == []
    assert [track.id for track in played[hold_s + 7.5]] == [1]


def test_a_hold_must_be_positive():
    with pytest.raises(InputError, match="positive"):
        Tracker(XYZ, 0)


def test_someone_still_outlasts_a_log_that_leaves_empty_frames_out(rng):
    tracker = Tracker(TI_CHANNELS)
    times = np.r_[0:40, 900:905] / 10
    assert [[t.id for t in tracker.step(body(rng, 0, 2), s)] for s in times][-5:] == [[0]] * 5


def test_someone_faint_and_still_stays_while_another_walks_about(rng):
    def scene(t):
        seated = body(rng, -2.5, 2, 8 if t < 4 or t % 3 < 1 else 0)
        return [seated, body(rng, *circle(t), 30 * (t > 5))]

    assert [track.id for track in play(scene, 60)[59]] == [0, 1]


def test_a_walker_lost_at_a_turn_keeps_their_id_and_leaves_no_double(rng):
    def scene(t):
        seen = body(rng, 0, 3.5 + 1.5 * np.sin(t / 1.5 - 1), 20 * (not 3.8 < t < 6.2))
        seen[:, 3] = np.cos(t / 1.5 - 1) + rng.normal(0, 0.1, len(seen))
        return [seen]

    assert [(track.id, track.state) for track in play(scene, 9)[8]] == [(0, "tracked")]


def test_the_firmwares_track_confirms_someone_faint_and_keeps_them(rng):
    def last(vouched):
        tracker = Tracker(TI_CHANNELS, hold_s=5)
        for t in np.arange(200) / 10:
            tracks = tracker.step(body(rng, 0, 2, 2 * (t < 0.25)), t, vouched)
        return [track.state for track in tracks]

    assert last(np.array([[0.1, 2.1]])) == ["held"]
    assert last(None) == last(np.array([[2.0, 2.0]])) == last(np.full((1, 2), np.nan)) == []


def test_twenty_people_are_all_found(rng):
    places = [(2 * (i % 5) - 4, 2 + 2 * (i // 5)) for i in range(20)]
    played = play(lambda t: [body(rng, *place, 30) for place in places], 2)
    assert_follows(played, [lambda t, place=place: place for place in places], 1)


@pytest.mark.parametrize("channels", [TI_CHANNELS, XYZ], ids=["zeros", "xyz"])
def test_a_steady_cloud_of_new_points_is_a_person_without_doppler(rng, channels):
    played = play(lambda t: [body(rng, 0, 2, 45) * (1, 1, 1, 0, 1)], 8, 20, channels)
    assert_follows(played, [lambda t: (0, 2)], 1)
    assert played[7.5][0].state == "tracked"
    assert np.mean([tracks[0].fixed.mean() for t, tracks in played.items() if t > 2]) < 0.1


def test_fixtures_beside_a_person_are_marked_and_their_body_is_not(rng):
    places = np.array([(0.1, 2.1, 1.2), (0.7, 2, 0), (-0.5, 1.6, -0.5)])

    def scene(t):
        person = body(rng, 0, 2, 8)
        person[:6, 3] = 0  # As on a radar with coarse Doppler.
        return [fixed(rng, places, 1, 0.005), person]

    tracks = [tracks[0] for t, tracks in play(scene, 6, 30).items() if t > 1]
    assert all(track.fixed[:3].all() for track in tracks)
    assert np.mean([track.fixed[3:].mean() for track in tracks]) < 0.03


def test_a_walker_who_slows_to_a_stop_is_held(rng):
    def scene(t):
        braking_s = np.clip(t - 3, 0, 1)
        return [body(rng, min(t, 3) + braking_s - braking_s**2 / 2 - 2, 3, 20 * (t <= 4))]

    (track,) = play(scene, 10)[9]
    assert track.state == "held"
    assert track.centre == pytest.approx((1.5, 3), abs=0.3)


def test_someone_held_who_walks_off_keeps_their_id(rng):
    def path(t):
        return max(t - 8, 0), 2

    played = play(lambda t: [body(rng, *path(t), 20 * (not 4 < t < 8))], 11)
    assert played[7][0].state == "held"
    assert_follows(played, [path], 1, within_m=0.6)
    assert_follows(played, [path], 9.5)


def test_two_tracks_on_one_spot_become_one(rng):
    played = play(lambda t: [body(rng, 0, 2), body(rng, max(3 - t, 0), 2)], 7)
    assert len(played[1]) == 2
    assert_follows(played, [lambda t: (0, 2)], 6)


def test_a_passer_by_does_not_take_a_held_id(rng):
    def scene(t):
        return [body(rng, 0, 2, 20 * (t < 4)), body(rng, t - 8, 2.7, 20 * (t > 5))]

    held, walker = play(scene, 11)[10.5]
    assert held.centre == pytest.approx((0, 2), abs=0.3)
    assert walker.centre == pytest.approx((2.5, 2.7), abs=0.3)


def test_someone_who_walks_out_does_not_linger(rng):
    played = play(lambda t: [body(rng, t - 2, 3, 20 * (t <= 5))], 8)
    assert len(played[5]) == 1
    assert played[5 + LEAVING_S + 0.5] == []


@either_radar
@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize(
    "room", ["empty", "alarms", "furniture", "flicker", "leakage", "flat", "zeros"]
)
def test_nobody_is_found_where_nobody_is(rng, room, rate, channels):
    places = furniture(rng)
    make = {
        "empty": lambda t: NOTHING,
        "alarms": lambda t: alarms(rng, 8),
        "furniture": lambda t: fixed(rng, places),
        "flicker": lambda t: fixed(rng, places, 0.3, 0.05),
        "leakage": lambda t: cloud(rng.uniform(-0.2, 0.2, (10, 3)), 0.4),
        "flat": lambda t: body(rng, *circle(t)) * (1, 1, 0, 1, 1),
        "zeros": lambda t: np.zeros((20, 5)),
    }[room]
    assert not any(play(lambda t: [make(t)], 10, rate, channels).values())


@pytest.mark.parametrize("jump_s", [-1, HOLD_S + 1])
def test_a_jump_in_time_ends_every_track(rng, jump_s):
    tracker = Tracker(TI_CHANNELS)
    times = np.concatenate([np.arange(21) / 10, 2 + jump_s + np.arange(4) / 10])
    ids = [[track.id for track in tracker.step(body(rng, 0, 2), t)] for t in times]
    assert (ids[20], ids[21], ids[-1]) == ([0], [], [1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        lambda points: points * np.float32((1, 1, 1, 1, 1000)),
        lambda points: points + np.float32((0, 0, -2, 0, 0)),
        lambda points: np.concatenate([points, cloud([(0, 0, 0), (1e30, 2, 0)], 0)]),
        lambda points: np.concatenate([points, cloud([(np.inf, 2, 0), (0, 2, 0)], (1, np.nan))]),
    ],
    ids=["intensity", "sensor height", "padding", "not finite"],
)
def test_what_should_not_matter_changes_nothing(rng, change):
    plain, changed = Tracker(TI_CHANNELS), Tracker(TI_CHANNELS)
    for t in np.arange(20) / 10:
        points = body(rng, 0, 0.9)
        expected, found = plain.step(points, t), changed.step(change(points), t)
        assert [len(track.points) for track in found] == [len(track.points) for track in expected]
        assert changed.lead == pytest.approx(plain.lead, abs=1e-5)
    assert found


def test_later_frames_leave_earlier_tracks_alone(rng):
    frames = [body(rng, *circle(i / 10)) for i in range(30)]
    short, long = (play(lambda t: [frames[round(10 * t)]], seconds) for seconds in (1.5, 3))
    assert short[1.4]
    for t, tracks in short.items():
        np.testing.assert_equal(tracks, long[t])


def test_one_person_has_the_rows_near_their_centre(rng):
    tracker = Tracker(TI_CHANNELS)
    edges = cloud([(REACH_M - 0.1, 2, 0), (REACH_M + 0.1, 2, 0), (0, 2, np.nan)], 0)
    for t in np.arange(10) / 10:
        points = np.concatenate([body(rng, 0, 2), edges])
        tracks = tracker.step(points, t)
    assert np.array_equal(tracks[0].points, points[:21])
    assert np.array_equal(near(points, tracks[0].centre), points[:21])


def test_a_row_within_reach_of_two_goes_to_the_nearer(rng):
    between = cloud([(0.6, 2, 0), (0.9, 2, 0)], 0)
    tracks = play(lambda t: [body(rng, 0, 2), body(rng, 1.5, 2), between], 2)[1.9]
    left, right = sorted(tracks, key=lambda track: track.centre[0])
    assert len(left.points) == len(right.points) == 21
    assert np.array_equal([left.points[-1], right.points[-1]], between)
