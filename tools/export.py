"""`bazel run //tools:export` is `w2b export`."""

from w2b_tf.cli.main import main

if __name__ == "__main__":
    main("export")
