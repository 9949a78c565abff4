import gc

import keras
import pytest
import tensorflow as tf

from w2b_tf.training.tracing import GRAPPLER_STEPS, optimised_for, quick_tracing


def settings():
    return (
        gc.get_threshold(),
        tf.debugging.is_traceback_filtering_enabled(),
        keras.config.is_traceback_filtering_enabled(),
        tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False),
    )


def test_a_callers_settings_come_back_even_after_an_error(request):
    threshold = gc.get_threshold()
    request.addfinalizer(lambda: gc.set_threshold(*threshold))
    gc.set_threshold(777)
    for library in (tf.debugging, keras.config):
        request.addfinalizer(library.disable_traceback_filtering)
        library.enable_traceback_filtering()
    before = settings()
    with pytest.raises(KeyError), quick_tracing(), optimised_for(1):  # noqa: PT012
        assert all(now != then for now, then in zip(settings(), before, strict=True))
        raise KeyError
    assert settings() == before


def test_a_long_stage_keeps_grappler():
    with optimised_for(GRAPPLER_STEPS):
        assert not settings()[-1]
