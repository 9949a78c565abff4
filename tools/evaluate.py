"""`bazel run //tools:evaluate` is `w2b evaluate`."""

from w2b_tf.cli.main import main

if __name__ == "__main__":
    main("evaluate")
