"""`bazel run //tools:train` is `w2b train`."""

from w2b_tf.cli.main import main

if __name__ == "__main__":
    main("train")
