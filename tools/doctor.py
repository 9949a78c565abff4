"""`bazel run //tools:doctor` is `w2b doctor`."""

from w2b_tf.cli.main import main

if __name__ == "__main__":
    main("doctor")
