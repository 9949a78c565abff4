import json

import numpy as np

from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import w2b

WALK = [frame.points for frame in simulate_activity("pace", 6, Radar(), MARS_19, 0)]


def test_reversed_doppler_ends_the_stream_and_the_advice_mends_it(plug_in, capsys, caplog):
    def live(sign, flags=""):
        board = plug_in([(cloud * (1, 1, 1, sign, 1)).tolist() for cloud in WALK])
        status = w2b(f"live {board.flags} --frames 60 --every_frame {flags}")
        out, err = capsys.readouterr()
        people = (person for line in out.splitlines() for person in json.loads(line)["people"])
        return status, err + caplog.text, [list(person["joints"].values()) for person in people]

    status, said, _ = live(-1)
    assert status != 0
    assert "Give --doppler_sign towards" in said
    (_, _, clean), (status, _, mended) = live(1), live(-1, "--doppler_sign towards")
    assert (status, len(clean) > 40) == (0, True)
    np.testing.assert_allclose(mended, clean, atol=1e-3)
    assert live(-1, "--without doppler")[0] == 0
