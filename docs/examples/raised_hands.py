"""An app: says when someone comes, raises a hand, lowers it, or leaves.

python raised_hands.py                # the board on USB
python raised_hands.py capture.csv    # or a capture, as fast as it goes
"""

import math
import sys

import w2b_tf


def has_a_hand_up(person):
    wrists = (person.joint(f"{side}_wrist") for side in ("left", "right"))
    return any(wrist[2] > person.joint("neck")[2] for wrist in wrists)


def events(frames):
    before = {}
    for frame, people in frames:
        now = {person.id: has_a_hand_up(person) for person in people}
        for number in before.keys() - now.keys():
            yield frame.time_s, number, "left"
        for number, is_up in now.items():
            if number not in before:
                yield frame.time_s, number, "came"
            if is_up != before.get(number, False):
                yield frame.time_s, number, "raised a hand" if is_up else "lowered it"
        before = now


if __name__ == "__main__":
    capture = sys.argv[1] if sys.argv[1:] else None
    for time_s, number, what in events(w2b_tf.live(capture, speed=math.inf if capture else 1)):
        print(f"{time_s:6.1f} s: person {number} {what}")
